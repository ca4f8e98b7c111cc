#include "bench/least_method.hpp"

#include <dlfcn.h>
#include <sys/epoll.h>

#include <cstring>
#include <mutex>
#include <optional>
#include <stdexcept>

#include "base/uncancellable.hpp"
#include "bench/plain_verbs.hpp"
#include "sluice.h"

namespace {

bmi_method_ops slots;
sluice::bench::LeastMethod* stand_in = nullptr;

// Inline, so that it costs a comparison and no call.
void require(bool holds) {
  if (!holds) throw std::logic_error("the least method met something that it cannot do");
}

}  // namespace

// libsluice-bmi gets a copy of Sluice's table, whose slots can be changed.
const bmi_method_ops* sluice_method(const char* scheme) {
  const auto sluices = reinterpret_cast<decltype(&sluice_method)>(dlsym(RTLD_NEXT, __func__));
  const bmi_method_ops* const table = sluices(scheme);
  if (table == nullptr) return nullptr;
  slots = *table;
  return &slots;
}

namespace sluice::bench {

LeastMethod::StandingIn::StandingIn(LeastMethod& method) : sluices_slots_{slots} {
  stand_in = &method;
  slots.post_send = [](bmi_op_id_t*, bmi_method_addr*, const void* buffer, bmi_size_t size,
                       bmi_buffer_type, bmi_msg_tag_t tag, void*, bmi_context_id, bmi_hint) {
    stand_in->send(buffer, static_cast<std::size_t>(size), tag);
    return 1;
  };
  slots.post_recv = [](bmi_op_id_t* id, bmi_method_addr*, void* buffer, bmi_size_t size,
                       bmi_size_t*, bmi_buffer_type, bmi_msg_tag_t tag, void* user_pointer,
                       bmi_context_id, bmi_hint) {
    *id = stand_in->receive(buffer, static_cast<std::size_t>(size), tag, user_pointer);
    return 0;
  };
  slots.testcontext = [](int most, bmi_op_id_t* ids, int* count, bmi_error_code_t* errors,
                         bmi_size_t* sizes, void** users, int idle_ms, bmi_context_id) {
    *count = stand_in->test({ids, static_cast<std::size_t>(most)}, errors, sizes, users, idle_ms);
    return 0;
  };
  slots.testunexpected = [](int, int* count, bmi_method_unexpected_info*, int) {
    const std::scoped_lock lock{stand_in->mutex_};
    *count = 0;
    return 0;
  };
}

LeastMethod::StandingIn::~StandingIn() { slots = sluices_slots_; }

LeastMethod::LeastMethod() { require(events_.add(node_.channel->fd).has_value()); }

void LeastMethod::connect(const soft::test::Partner& other) {
  connect_at_full_mtu(node_, other);
  post_used_buffers();
}

bool LeastMethod::can_stand_in() { return slots.method_name != nullptr; }

inline void LeastMethod::send(const void* buffer, std::size_t bytes, bmi_msg_tag_t tag) {
  const std::scoped_lock lock{mutex_};
  Message& message = kept_[sent_ % kept_.size()];
  require(credits_-- > 0 && bytes <= message.payload.size());
  message.header = {sent_++, std::exchange(owed_, 0), tag};
  std::memcpy(message.payload.data(), buffer, bytes);

  ibv_sge piece{reinterpret_cast<std::uintptr_t>(&message),
                static_cast<std::uint32_t>(sizeof(Header) + bytes), 0};
  std::optional<Uncancellable> uncancellable;
  if (provider_.doorbell != verbs::Call::quiet) uncancellable.emplace();
  require(post_inline(*node_.qp, piece, sent_));
}

inline bmi_op_id_t LeastMethod::receive(void* buffer, std::size_t bytes, bmi_msg_tag_t tag,
                                        void* user_pointer) {
  const std::scoped_lock lock{mutex_};
  Receive& receive = receives_.create(Receive{buffer, bytes, user_pointer});
  waiting_.push(receive, static_cast<std::uint64_t>(tag));
  return reinterpret_cast<std::intptr_t>(&receive);
}

inline int LeastMethod::test(std::span<bmi_op_id_t> ids, bmi_error_code_t* errors,
                             bmi_size_t* sizes, void** users, int idle_ms) {
  pthread_testcancel();
  std::optional<Uncancellable> uncancellable;
  if (idle_ms > 0 || provider_.poll != verbs::Call::quiet) uncancellable.emplace();
  const std::scoped_lock lock{mutex_};
  idle_ms > 0 ? sleep(idle_ms) : poll();
  std::size_t count = 0;
  for (; count < ids.size() && !finished_.empty(); ++count) {
    Receive& receive = finished_.front();
    ids[count] = reinterpret_cast<std::intptr_t>(&receive);
    errors[count] = 0;
    sizes[count] = static_cast<bmi_size_t>(receive.bytes);
    users[count] = receive.user_pointer;
    receives_.destroy(receive);
  }
  return static_cast<int>(count);
}

inline void LeastMethod::poll() {
  ibv_wc completion;
  if (ibv_poll_cq(node_.cq, 1, &completion) != 1) return;
  require(completion.status == IBV_WC_SUCCESS);
  if (completion.opcode == IBV_WC_RECV) deliver(completion);
}

// Only for a server that nobody calls, so its queue need not be armed or polled.
inline void LeastMethod::sleep(int idle_ms) {
  epoll_event event{};
  mutex_.unlock();
  const int ready = epoll_wait(events_.descriptor(), &event, 1, idle_ms);
  mutex_.lock();
  require(ready == 0);
}

inline void LeastMethod::deliver(const ibv_wc& completion) {
  const std::uint8_t* const message = &buffers_.bytes[completion.wr_id];
  Header header{};
  std::memcpy(&header, message, sizeof header);
  Receive* const receive = waiting_.take(static_cast<std::uint64_t>(header.tag));
  const std::size_t bytes = completion.byte_len - sizeof header;
  require(header.serial == received_++ && receive != nullptr && bytes <= receive->bytes);
  credits_ += header.credits;
  ++owed_;

  std::memcpy(receive->buffer, message + sizeof header, bytes);
  receive->bytes = bytes;
  finished_.push_back(*receive);
  if (received_ % 8 == 0) post_used_buffers();
}

void LeastMethod::post_used_buffers() {
  for (; posted_buffers_ - received_ < kBuffers; ++posted_buffers_) {
    const std::size_t offset = posted_buffers_ % kBuffers * wire::kMessageBytes;
    ibv_sge room = buffers_.piece(offset, wire::kMessageBytes);
    ibv_recv_wr request{offset, nullptr, &room, 1};
    ibv_recv_wr* refused = nullptr;
    require(ibv_post_recv(node_.qp, &request, &refused) == 0);
  }
}

}  // namespace sluice::bench
