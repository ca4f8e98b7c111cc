#include "progress/futex.hpp"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

namespace sluice::progress {
namespace {

// Spinners take the lock within this many pauses of its coming free.
constexpr int kSpinsBehindOthers = 100;
// About 20 us: a handshake's step holds the lock for less, and sleeping on it costs as much.
constexpr int kSpinsBeforeSleep = 1000;
constexpr Duration kSlowWakeUp = std::chrono::microseconds{500};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#elif defined(__powerpc64__)
  asm volatile("or 27,27,27");  // The same hint.
#endif
}

timespec to_timespec(Duration duration) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(duration);
  return {seconds.count(), std::chrono::nanoseconds{duration - seconds}.count()};
}

// It leaves errno alone: libev takes the lock between a poll and its look at why that failed.
void sleep_while(std::atomic<std::uint32_t>& word, std::uint32_t value, const timespec* most) {
  const int callers_errno = errno;
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, most);
  errno = callers_errno;
}

void wake(std::atomic<std::uint32_t>& word, int threads) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, threads);
}

}  // namespace

void FairMutex::lock_last() noexcept {
  using std::chrono::steady_clock;
  if (try_lock()) return;
  const auto deadline = steady_clock::now() + kSlowWakeUp;
  const auto awaits_sleeper = [](std::uint32_t word) {
    return word >= kSleeper && (word & kLocked) == 0;
  };
  while (awaits_sleeper(word_) && steady_clock::now() < deadline) sched_yield();
  lock();
}

void FairMutex::lock_behind_others() noexcept {
  for (int spin = 0; spin < kSpinsBehindOthers && contended(); ++spin) relax();
  if (contended()) sched_yield();

  std::uint32_t seen = word_ += kSpinner;
  for (int spin = 0; spin < kSpinsBeforeSleep; ++spin) {
    if (take_as(kSpinner, seen)) return;
    relax();
    seen = word_.load(std::memory_order_relaxed);
  }
  seen = word_ += kSleeper - kSpinner;
  while (!take_as(kSleeper, seen)) {
    sleep_while(word_, seen, nullptr);
    seen = word_.load(std::memory_order_relaxed);
  }
}

// False only if `seen`, which it keeps current, shows the lock taken.
bool FairMutex::take_as(std::uint32_t contender, std::uint32_t& seen) {
  while ((seen & kLocked) == 0) {
    if (word_.compare_exchange_weak(seen, seen - contender + kLocked, std::memory_order_acquire)) {
      return true;
    }
  }
  return false;
}

void FairMutex::wake_one() noexcept { wake(word_, 1); }

void Condition::wait(FairMutex& held, Duration most) {
  const std::uint32_t before = generation_;
  const timespec timeout = to_timespec(most);
  held.unlock();
  sleep_while(generation_, before, &timeout);
  held.lock();
}

void Condition::notify_one() {
  ++generation_;
  wake(generation_, 1);
}

void Condition::notify_all() {
  ++generation_;
  wake(generation_, INT_MAX);
}

}  // namespace sluice::progress
