#include "adapter/completion_queue.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/uncancellable.hpp"

namespace sluice::adapter {

Result<std::unique_ptr<CompletionQueue>> CompletionQueue::create(const verbs::Device& device,
                                                                 ibv_comp_channel& channel,
                                                                 std::uint32_t wanted_entries) {
  // Each vector is one core's interrupt, so a host's processes should not all take the first.
  const int vector = getpid() % std::max(device.context()->num_comp_vectors, 1);
  int error_number = 0;
  for (int entries = std::min(static_cast<int>(wanted_entries), device.limits().max_cqe);
       entries > 0; entries /= 2) {
    errno = 0;
    if (ibv_cq* created = ibv_create_cq(device.context(), entries, nullptr, &channel, vector)) {
      return std::make_unique<CompletionQueue>(device.own<verbs::CqHandle>(created), entries,
                                               device.provider().poll);
    }
    error_number = errno;
  }
  return system_failure(error_number,
                        text("cannot create a completion queue on {}", device.name()));
}

CompletionQueue::CompletionQueue(verbs::CqHandle handle, std::uint32_t entries, verbs::Call poll)
    : handle_{std::move(handle)},
      entries_{entries},
      spare_{entries},
      half_to_borrow_{entries / 2},
      poll_{poll} {}

int CompletionQueue::take_uncancellably(std::span<ibv_wc> batch) {
  const Uncancellable uncancellable;
  return take(batch);
}

void CompletionQueue::set_reserved(std::uint32_t reserved) {
  reserved_ = reserved;
  half_to_borrow_ = (entries_ - reserved_) / 2;
}

bool CompletionQueue::reserve_cqes(std::uint32_t size) {
  const bool leaves_some_to_borrow =
      reserved_ == 0 || reserved_ + size <= entries_ - (entries_ / 4);
  if (size > spare_ || !leaves_some_to_borrow) return false;
  set_reserved(reserved_ + size);
  spare_ -= size;
  return true;
}

void CompletionQueue::leave(std::uint32_t reserved, std::uint32_t borrowed) {
  set_reserved(reserved_ - reserved);
  cqes_of_destroyed_qps_ += reserved + borrowed;
}

bool CompletionQueue::arm() {
  if (!armed_) armed_ = ibv_req_notify_cq(handle_.get(), 0) == 0;
  return armed_;
}

void CompletionQueue::on_event() {
  ibv_ack_cq_events(handle_.get(), 1);
  armed_ = false;
}

}  // namespace sluice::adapter
