// Preloaded into a client, it makes sure of a connection's end at a moment that is otherwise rare.
// MISCHIEF says which:
//
//   dawdle  waits after it has posted the receive for an answer
//   sever   fails the soft adapter's queue pairs once, between two messages of a flow
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <string_view>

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

void before_message_of_flow() {
  static int messages = 0;
  if (!is_wanted("sever") || ++messages != 3) return;
  reinterpret_cast<int (*)(unsigned)>(dlsym(RTLD_DEFAULT, "sluice_soft_fail_qp"))(0);
  usleep(10 * kPauseUs);
}

}  // namespace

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
