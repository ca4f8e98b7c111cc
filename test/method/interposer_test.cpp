// OrangeFS's libofs takes over system calls for the whole process, and holds every other thread in
// them while its constructor talks to the servers. This program does the same for its whole life.
#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdarg>
#include <string>

#include "bmi.h"
#include "test/method/socket.hpp"

namespace {

std::atomic<int> threads_held = 0;

void hold_other_threads() {
  if (gettid() == getpid()) return;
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

[[gnu::visibility("default")]] ssize_t recv(int descriptor, void* into, size_t bytes, int flags) {
  hold_other_threads();
  return syscall(SYS_recvfrom, descriptor, into, bytes, flags, nullptr, nullptr);
}
}

TEST(Interposer, AMessageArrivesAndFinalizeReturnsWhileTheControlThreadIsHeldUp) {
  const auto port = sluice::api_test::Socket::reserve_port();
  const std::string address = "ib://127.0.0.1:" + std::to_string(port.port());
  ASSERT_EQ(
      BMI_initialize("bmi_ib", address.c_str(), BMI_INIT_SERVER | BMI_TCP_BIND_SPECIFIC, nullptr),
      0);
  bmi_context_id context = 0;
  BMI_addr_t self = 0;
  bmi_op_id_t id = 0;
  ASSERT_EQ(BMI_open_context(&context), 0);
  ASSERT_EQ(BMI_addr_lookup(&self, address.c_str(), nullptr), 0);
  ASSERT_EQ(
      BMI_post_sendunexpected(&id, self, "hi", 3, BMI_EXT_ALLOC, 0, nullptr, context, nullptr), 0);

  int count = 0;
  BMI_unexpected_info message{};
  for (int cycle = 0; cycle < 6000 && (count == 0 || threads_held == 0); ++cycle) {
    count == 0 ? BMI_testunexpected(1, &count, &message, 10) : usleep(10'000);
  }
  ASSERT_EQ(count, 1);
  EXPECT_STREQ(static_cast<const char*>(message.buffer), "hi");
  EXPECT_EQ(threads_held, 1);
  BMI_unexpected_free(message.addr, message.buffer);
  EXPECT_EQ(BMI_finalize(), 0);
}
