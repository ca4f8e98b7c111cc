#pragma once

#include <atomic>
#include <mutex>

namespace sluice::progress {

// A mutex that a polling thread cannot hog. Such a thread takes it again within nanoseconds of
// letting go, which would starve a poster asleep on a plain one; here it stands back first.
class FairMutex {
 public:
  void lock() {
    if (contended() || !mutex_.try_lock()) [[unlikely]]
      lock_behind_others();
  }
  bool try_lock() { return mutex_.try_lock(); }
  void unlock() { mutex_.unlock(); }

  [[nodiscard]] bool contended() const { return contenders_.load(std::memory_order_relaxed) > 0; }
  // For a condition variable.
  std::mutex& plain() { return mutex_; }
  // In a forked child the other threads are gone.
  void forget_contenders() { contenders_ = 0; }

 private:
  void lock_behind_others();

  std::mutex mutex_;
  std::atomic<int> contenders_ = 0;
};

}  // namespace sluice::progress
