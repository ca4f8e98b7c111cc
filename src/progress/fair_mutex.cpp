#include "progress/fair_mutex.hpp"

#include <thread>

namespace sluice::progress {
namespace {

// The lock is held for well under a microsecond, and sleeping on it costs several.
constexpr int kSpins = 100;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

void FairMutex::lock_behind_others() {
  for (int spin = 0; spin < kSpins && contended(); ++spin) relax();
  if (contended()) std::this_thread::yield();

  contenders_.fetch_add(1, std::memory_order_relaxed);
  int spin = 0;
  for (; spin < kSpins && !mutex_.try_lock(); ++spin) relax();
  if (spin == kSpins) mutex_.lock();
  contenders_.fetch_sub(1, std::memory_order_relaxed);
}

}  // namespace sluice::progress
