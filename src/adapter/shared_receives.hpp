#pragma once

#include <cstdint>
#include <memory>

#include "adapter/receive_queue.hpp"
#include "verbs/device.hpp"

namespace sluice::adapter {

// One receive queue for all links, so that an idle peer pins nothing. It holds fewer buffers than
// the peers hold credits: it doubles when the adapter says that it ran low, and halves when quiet.
class SharedReceives : Immovable {
 public:
  // Null, which is no error, if the device has no such queue.
  static Result<std::unique_ptr<SharedReceives>> create(const verbs::Device& device,
                                                        BufferBank& bank, std::uint32_t capacity);

  SharedReceives(verbs::SrqHandle handle, BufferBank& bank, std::uint32_t capacity);

  [[nodiscard]] ibv_srq* handle() const { return handle_.get(); }
  [[nodiscard]] std::uint32_t capacity() const { return capacity_; }
  [[nodiscard]] bool has_grown() const { return std::max(depth_, queue_.held()) > least_depth(); }

  // Buffers go back several at a time, which costs less for each. Until they are needed, that waits
  // for a poll that finds nothing, so as not to stand between a message and its answer.
  [[nodiscard]] bool wants_refill() const { return queue_.used_since_fill() >= depth_ / 8; }
  [[nodiscard]] bool needs_refill() const { return queue_.used_since_fill() >= depth_ / 4; }
  Status refill();

  Status on_low();
  void shrink_if_quiet();

 private:
  [[nodiscard]] std::uint32_t least_depth() const;
  bool arm_low_event();

  ReceiveQueue queue_;
  verbs::SrqHandle handle_;
  std::uint32_t capacity_;
  std::uint32_t depth_;
  std::uint32_t refills_ = 0;  // Since the last look at shrinking.
};

}  // namespace sluice::adapter
