#include "progress/futex.hpp"

#include <gtest/gtest.h>
#include <pthread.h>

#include <cerrno>
#include <csignal>
#include <mutex>
#include <thread>

namespace sluice::progress {
namespace {

// libev takes the lock between an interrupted poll and its look at errno, and aborts on a strange
// one.
TEST(FairMutex, LeavesErrnoAloneThoughItsSleepFails) {
  struct sigaction interrupt{};
  struct sigaction before{};
  interrupt.sa_handler = [](int) {};
  ASSERT_EQ(sigaction(SIGUSR1, &interrupt, &before), 0);

  FairMutex mutex;
  mutex.lock();
  int seen = 0;
  std::thread contender{[&] {
    errno = ENOTTY;
    const std::scoped_lock lock{mutex};
    seen = errno;
  }};
  while (!mutex.contended()) std::this_thread::yield();
  for (int i = 0; i < 20; ++i) {
    pthread_kill(contender.native_handle(), SIGUSR1);
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
  mutex.unlock();
  contender.join();
  sigaction(SIGUSR1, &before, nullptr);
  EXPECT_EQ(seen, ENOTTY);
}

}  // namespace
}  // namespace sluice::progress
