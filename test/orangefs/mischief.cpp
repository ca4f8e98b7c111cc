// Loaded into a client or a server, it makes sure of something that is otherwise rare. MISCHIEF
// says what:
//
//   dawdle     waits after it has posted the receive for an answer
//   sever      fails the soft adapter's queue pairs once, between two messages of a flow
//   freeze     stops the process between two messages of a flow
//   flap       puts every queue pair in error, once a second
//   antiquate  reports a kernel older than 5.13
//
// On the soft adapter, the process's port is down while the file that UNPLUGGED names exists.
// What the client gives to syslog() goes to the file syslog.log.
#include <dlfcn.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <syslog.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>
#include <string_view>
#include <thread>

#include "bmi.h"

namespace {

constexpr useconds_t kPauseUs = 50'000;

bool is_wanted(std::string_view mischief) {
  const char* const wanted = secure_getenv("MISCHIEF");
  return wanted != nullptr && wanted == mischief;
}

template <typename Function>
Function* next(Function& /*own*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

std::atomic<int> flow_messages;

void before_message_of_flow() {
  if (++flow_messages != 3) return;
  if (is_wanted("freeze")) kill(getpid(), SIGSTOP);
  if (!is_wanted("sever")) return;
  reinterpret_cast<int (*)(unsigned)>(dlsym(RTLD_DEFAULT, "sluice_soft_fail_qp"))(0);
  usleep(10 * kPauseUs);
}

// Its threads start with the first queue pair, when a daemon has done its forking.
class Vandal {
 public:
  static Vandal& instance() {
    static auto* const vandal = new Vandal;  // Its threads run until the process is gone.
    return *vandal;
  }

  void remember(ibv_qp* queue_pair) {
    const std::scoped_lock lock{mutex_};
    queue_pairs_.insert(queue_pair);
  }
  void forget(ibv_qp* queue_pair) {
    const std::scoped_lock lock{mutex_};
    queue_pairs_.erase(queue_pair);
  }

 private:
  Vandal() {
    if (is_wanted("flap")) std::thread{&Vandal::flap, this}.detach();
    if (const char* const sign = secure_getenv("UNPLUGGED")) std::thread{follow, sign}.detach();
  }

  [[noreturn]] void flap() {
    for (;;) {
      std::this_thread::sleep_for(std::chrono::seconds{1});
      // In the middle of a flow, if one comes soon.
      const int before = flow_messages;
      for (int i = 0; i < 1000 && flow_messages == before; ++i) usleep(100);
      const std::scoped_lock lock{mutex_};
      ibv_qp_attr change{};
      change.qp_state = IBV_QPS_ERR;
      for (ibv_qp* const queue_pair : queue_pairs_) {
        // One that is still being connected would fail a first connection, which is no resume.
        if (queue_pair->state == IBV_QPS_RTS) ibv_modify_qp(queue_pair, &change, IBV_QP_STATE);
      }
    }
  }

  [[noreturn]] static void follow(const char* sign) {
    const auto set_port =
        reinterpret_cast<int (*)(int, int, int)>(dlsym(RTLD_DEFAULT, "sluice_soft_set_port"));
    for (bool up = true;; up = !up) {
      while (up == (access(sign, F_OK) != 0)) usleep(kPauseUs);
      set_port(0, 1, up ? 0 : 1);
    }
  }

  std::mutex mutex_;
  std::set<ibv_qp*> queue_pairs_;
};

// Opened at once, since a daemon leaves its directory.
const int system_log = open("syslog.log", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

}  // namespace

ibv_fork_status ibv_is_fork_initialized() {
  return is_wanted("antiquate") ? IBV_FORK_ENABLED : next(ibv_is_fork_initialized, __func__)();
}

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  ibv_qp* const created = next(ibv_create_qp, __func__)(pd, qp_init_attr);
  if (created != nullptr) Vandal::instance().remember(created);
  return created;
}

int ibv_destroy_qp(ibv_qp* qp) {
  Vandal::instance().forget(qp);
  return next(ibv_destroy_qp, __func__)(qp);
}

// NOLINTNEXTLINE(cert-dcl50-cpp, readability-inconsistent-declaration-parameter-name)
void syslog(int /*priority*/, const char* format, ...) {
  std::va_list arguments;
  va_start(arguments, format);
  vdprintf(system_log, format, arguments);
  va_end(arguments);
}

int BMI_post_recv(bmi_op_id_t* id, BMI_addr_t src, void* buffer, bmi_size_t expected_size,
                  bmi_size_t* actual_size, bmi_buffer_type buffer_type, bmi_msg_tag_t tag,
                  void* user_ptr, bmi_context_id context, bmi_hint hints) {
  const int posted = next(BMI_post_recv, __func__)(id, src, buffer, expected_size, actual_size,
                                                   buffer_type, tag, user_ptr, context, hints);
  if (is_wanted("dawdle")) usleep(kPauseUs);
  return posted;
}

int BMI_post_send_list(bmi_op_id_t* id, BMI_addr_t dest, const void* const* buffers,
                       const bmi_size_t* sizes, int count, bmi_size_t total_size,
                       bmi_buffer_type buffer_type, bmi_msg_tag_t tag, void* user_ptr,
                       bmi_context_id context, bmi_hint hints) {
  before_message_of_flow();
  return next(BMI_post_send_list, __func__)(id, dest, buffers, sizes, count, total_size,
                                            buffer_type, tag, user_ptr, context, hints);
}

int BMI_post_recv_list(bmi_op_id_t* id, BMI_addr_t src, void* const* buffers,
                       const bmi_size_t* sizes, int count, bmi_size_t total_expected_size,
                       bmi_size_t* total_actual_size, bmi_buffer_type buffer_type,
                       bmi_msg_tag_t tag, void* user_ptr, bmi_context_id context, bmi_hint hints) {
  before_message_of_flow();
  return next(BMI_post_recv_list, __func__)(id, src, buffers, sizes, count, total_expected_size,
                                            total_actual_size, buffer_type, tag, user_ptr, context,
                                            hints);
}
