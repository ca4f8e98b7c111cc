#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "adapter/queue_user.hpp"
#include "base/assert.hpp"
#include "verbs/device.hpp"

namespace sluice::adapter {

// A completion queue that cannot overrun. After an error even unsignalled requests complete, so
// every outstanding request owns an entry. A link reserves some for its receives and one send; for
// more sends it borrows what is left.
class CompletionQueue : Immovable {
 public:
  // Settles for fewer entries if it must.
  static Result<std::unique_ptr<CompletionQueue>> create(const verbs::Device& device,
                                                         ibv_comp_channel& channel,
                                                         std::uint32_t wanted_entries);

  CompletionQueue(verbs::CqHandle handle, std::uint32_t entries, verbs::Call poll);

  [[nodiscard]] ibv_cq* handle() const { return handle_.get(); }
  [[nodiscard]] std::uint32_t entries() const { return entries_; }

  [[nodiscard]] bool reserve_cqes(std::uint32_t size);
  // A destroyed queue pair's completions may still be in the queue, so its entries stay taken
  // until the queue has been seen empty.
  void leave(std::uint32_t reserved, std::uint32_t borrowed);
  [[nodiscard]] bool may_hold_stale_entries() const { return cqes_of_destroyed_qps_ > 0; }

  [[nodiscard]] std::uint32_t spare() const { return spare_; }
  // Idle links never poll for their unsignalled sends, so past this point all are signalled.
  [[nodiscard]] bool below_half_free(std::uint32_t after_borrowing) const {
    return spare_ <= half_to_borrow_ + after_borrowing;
  }
  // A link that had borrowed `before` entries now needs `after`.
  void reborrow(std::uint32_t before, std::uint32_t after) {
    SLUICE_ASSERT(after <= spare_ + before);
    spare_ = spare_ + before - after;
  }
  Turns& turns() { return turns_; }

  // Negative if the queue is broken. It is no cancellation point.
  int poll(std::span<ibv_wc> batch) {
    const int count = poll_ == verbs::Call::quiet ? take(batch) : take_uncancellably(batch);
    if (may_hold_stale_entries()) [[unlikely]] {
      if (std::cmp_less(count, batch.size())) note_all_polled();
    }
    return count;
  }
  void note_all_polled() { spare_ += std::exchange(cqes_of_destroyed_qps_, 0); }

  [[nodiscard]] bool arm();
  [[nodiscard]] bool armed() const { return armed_; }
  void on_event();

 private:
  int take(std::span<ibv_wc> batch) {
    return ibv_poll_cq(handle_.get(), static_cast<int>(batch.size()), batch.data());
  }
  int take_uncancellably(std::span<ibv_wc> batch);
  void set_reserved(std::uint32_t reserved);

  verbs::CqHandle handle_;
  std::uint32_t entries_;
  std::uint32_t spare_;
  std::uint32_t reserved_ = 0;
  std::uint32_t half_to_borrow_;
  std::uint32_t cqes_of_destroyed_qps_ = 0;
  verbs::Call poll_;
  bool armed_ = false;
  Turns turns_;
};

}  // namespace sluice::adapter
