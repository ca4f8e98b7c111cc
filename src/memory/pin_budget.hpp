#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include "base/counters.hpp"
#include "base/immovable.hpp"

namespace sluice::memory {

enum class PinUse : std::uint8_t {
  messages,  // Send and receive buffers. Held for long.
  granting,  // Exposed to a peer, which may be slow to use it; and slabs, which can be.
  sending,   // Sources of granted writes. Comes back without any peer's help.
};

// Shares out lockable memory. Messages leave a reserve for grants, and both leave one for sending,
// so that two ends that are short of memory can always finish what they granted each other.
// Thread-safe.
class PinBudget : Immovable {
 public:
  static constexpr std::size_t kLeastLimit = 768 * std::size_t{1024};
  static constexpr std::size_t kLeastStep = 4 * std::size_t{1024};
  static constexpr std::size_t kLongestStep = 1024 * std::size_t{1024};

  explicit PinBudget(std::size_t limit) : ceiling_{limit}, limit_{limit} {}

  [[nodiscard]] bool charge(PinUse use, std::size_t bytes);
  void refund(PinUse use, std::size_t bytes);

  // Send queues are pinned by the provider. Where RLIMIT_MEMLOCK binds they have a quarter of it to
  // themselves, and past that they count as messages. Elsewhere they are not counted.
  [[nodiscard]] bool charge_ring(std::size_t bytes);
  void refund_ring(std::size_t bytes);
  [[nodiscard]] bool rings_are_scarce() const;

  // The kernel refused `bytes` more, so others share the limit: believe it for a while.
  void note_refusal(std::size_t bytes);
  void recover();
  // RLIMIT_MEMLOCK leaves only this much, beside the rings' quarter.
  void cap(std::size_t limit);

  [[nodiscard]] std::size_t limit() const;
  [[nodiscard]] std::size_t used() const;
  [[nodiscard]] std::size_t room_for(PinUse use) const;
  // How much of a large transfer to pin at a time, and how many such steps one peer may hold.
  [[nodiscard]] std::size_t step_bytes() const;
  [[nodiscard]] std::size_t steps_per_peer() const;
  // The most that one grant could pin if it were alone: now, and with the limit fully recovered.
  [[nodiscard]] std::size_t largest_grant() const;
  [[nodiscard]] std::size_t largest_grant_once_recovered() const;

  void add_to(Counters& counters) const;

  std::mutex& mutex() { return mutex_; }

 private:
  [[nodiscard]] std::size_t room(PinUse use) const;
  [[nodiscard]] std::size_t rings_past_allowance() const;
  [[nodiscard]] std::size_t reserve() const;
  [[nodiscard]] std::size_t step() const;
  [[nodiscard]] std::size_t used_up_to(PinUse use) const;

  mutable std::mutex mutex_;
  std::size_t ceiling_;
  std::size_t limit_;
  std::array<std::size_t, 3> used_{};
  std::size_t rings_ = 0;
  std::size_t ring_allowance_ = SIZE_MAX;
  std::uint64_t charges_ = 0;
};

}  // namespace sluice::memory
