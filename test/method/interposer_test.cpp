// OrangeFS's libofs takes over system calls for the whole process, and holds every other thread in
// them while its constructor talks to the servers. This program does the same for its whole life.
#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdarg>

#include "test/method/own_server.hpp"

namespace {

std::atomic<int> threads_held = 0;

void hold_other_threads() {
  if (syscall(SYS_gettid) == getpid()) return;
  ++threads_held;
  for (;;) pause();
}

}  // namespace

extern "C" {

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
[[gnu::visibility("default")]] int fcntl(int descriptor, int command, ...) {
  hold_other_threads();
  std::va_list rest;
  va_start(rest, command);
  const long argument = va_arg(rest, long);
  va_end(rest);
  return static_cast<int>(syscall(SYS_fcntl, descriptor, command, argument));
}

[[gnu::visibility("default")]] ssize_t recv(int fd, void* buf, size_t n, int flags) {
  hold_other_threads();
  return syscall(SYS_recvfrom, fd, buf, n, flags, nullptr, nullptr);
}
}

TEST(Interposer, AMessageArrivesAndFinalizeReturnsWhileTheControlThreadIsHeldUp) {
  sluice::api_test::expect_message_to_self();
  for (int cycle = 0; cycle < 6000 && threads_held == 0; ++cycle) usleep(10'000);
  EXPECT_EQ(threads_held, 1);
  EXPECT_EQ(BMI_finalize(), 0);
}
