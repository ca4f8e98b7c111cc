// The engine's lock, and a way to sleep without it. They are bare words rather than pthread's
// objects: the lock is taken three times for each message, and a forked child can simply reset
// them.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/clock.hpp"

namespace sluice::progress {

// A mutex that a polling thread cannot hog. Such a thread takes it again within nanoseconds of
// letting go, which would starve a poster asleep on a plain one; here it stands back first.
class FairMutex {
 public:
  void lock() {
    if (!try_lock()) [[unlikely]]
      lock_behind_others();
  }
  // For a thread that holds it for long, again and again. It gives a sleeper the time to wake
  // and take its turn.
  void lock_last() noexcept;
  bool try_lock() {
    std::uint32_t free_and_unwanted = 0;
    return word_.compare_exchange_strong(free_and_unwanted, kLocked, std::memory_order_acquire);
  }
  void unlock() {
    if (word_.fetch_sub(kLocked, std::memory_order_release) >= kSleeper) [[unlikely]]
      wake_one();
  }

  [[nodiscard]] bool contended() const { return word_.load(std::memory_order_relaxed) > kLocked; }
  // In a forked child that holds it: the other threads are gone.
  void forget_contenders() { word_ = kLocked; }

 private:
  // The word holds the lock bit, a count of spinning threads and a count of sleeping ones.
  static constexpr std::uint32_t kLocked = 1;
  static constexpr std::uint32_t kSpinner = 2;
  static constexpr std::uint32_t kSleeper = 1U << 16U;

  void lock_behind_others() noexcept;
  bool take_as(std::uint32_t contender, std::uint32_t& seen);
  void wake_one() noexcept;

  std::atomic<std::uint32_t> word_ = 0;
};

class Condition {
 public:
  // All need the mutex. A wait may end early.
  void wait(FairMutex& held, Duration most);
  void notify_one();
  void notify_all();

 private:
  std::atomic<std::uint32_t> generation_ = 0;
};

}  // namespace sluice::progress
