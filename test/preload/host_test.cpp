// Sluice inside an OrangeFS that is loaded as Python and Java load it: after libsluice, and with
// its names kept to itself.
#include <dlfcn.h>
#include <fcntl.h>
#include <gmock/gmock.h>
#include <infiniband/verbs.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <filesystem>
#include <future>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "sluice.h"
#include "test/method/pending_cancel.hpp"
#include "test/method/socket.hpp"
#include "test/preload/mock_orangefs.hpp"

namespace {

bool is_old_kernel = false;
int syslog_lines = 0;

}  // namespace

// The second is what _FORTIFY_SOURCE makes of syslog().
// NOLINTBEGIN(cert-dcl50-cpp, bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp,
// readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {
void syslog(int /*priority*/, const char* /*format*/, ...) { ++syslog_lines; }
void __syslog_chk(int /*priority*/, int /*flag*/, const char* /*format*/, ...) { ++syslog_lines; }
}
#pragma GCC visibility pop
// NOLINTEND(cert-dcl50-cpp, bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp,
// readability-identifier-naming)

[[gnu::visibility("default")]] ibv_fork_status ibv_is_fork_initialized() {
  return is_old_kernel ? IBV_FORK_ENABLED : IBV_FORK_UNNEEDED;
}

namespace sluice::api_test {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;
using testing::HasSubstr;
using testing::Not;
using Clock = std::chrono::steady_clock;

constexpr milliseconds kForEver = 60s;

bool comes_true(auto&& is_true) {
  for (const auto deadline = Clock::now() + kForEver; Clock::now() < deadline;) {
    if (is_true()) return true;
    std::this_thread::sleep_for(100us);
  }
  return false;
}

class LoadedHost : public testing::Test {
 protected:
  struct Tested {
    int count = 0;
    bmi_error_code_t error = 0;
    bool waited_it_out = false;
  };

  void SetUp() override {
    ASSERT_NE(sluice_version(), nullptr);  // Keeps libsluice among the program's libraries.
    const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
    void* const library =
        dlopen((folder / ".libs/libmock-orangefs.so").c_str(), RTLD_NOW | RTLD_LOCAL);
    ASSERT_NE(library, nullptr);
    host = reinterpret_cast<decltype(&mock_orangefs)>(dlsym(library, "mock_orangefs"))();
    method = host->method;
    host->log.clear();
    host->least_message_limit = host->addresses_registered = host->addresses_forgotten = 0;
    ASSERT_EQ(host->start(address_of(own_port).c_str()), 0);
  }
  void TearDown() override {
    EXPECT_EQ(method->finalize(), 0);
    for (bmi_method_addr* address : addresses) method->set_info(BMI_DROP_ADDR, address);
  }

  static std::string address_of(const Socket& port) {
    return "ib://127.0.0.1:" + std::to_string(port.port());
  }
  bmi_method_addr* look_up(const Socket& port) {
    return addresses.emplace_back(method->method_addr_lookup(address_of(port).c_str()));
  }
  [[nodiscard]] std::string log() const {
    const std::scoped_lock lock{host->log_mutex};
    return host->log;
  }
  [[nodiscard]] Tested test(milliseconds idle) const {
    Tested tested;
    bmi_op_id_t id = 0;
    bmi_size_t size = 0;
    const auto began = Clock::now();
    const int result = with_cancel_pending([&] {
      return method->testcontext(1, &id, &tested.count, &tested.error, &size, nullptr,
                                 static_cast<int>(idle.count()), 0);
    });
    EXPECT_GE(result, 0);
    tested.waited_it_out = Clock::now() - began >= idle;
    return tested;
  }
  [[nodiscard]] bool waits_out(milliseconds idle) const { return test(idle).waited_it_out; }

  Socket own_port = Socket::reserve_port();
  MockOrangeFs* host = nullptr;
  const bmi_method_ops* method = nullptr;
  std::vector<bmi_method_addr*> addresses;
};

TEST_F(LoadedHost, ItsLogGetsTheLine) { EXPECT_THAT(log(), HasSubstr("has taken over bmi_ib")); }

TEST_F(LoadedHost, ItHearsOfPeersThatComeAndGo) {
  bmi_op_id_t id = 0;
  ASSERT_GE(method->post_sendunexpected(&id, look_up(own_port), "?", 1, BMI_EXT_ALLOC, 1, nullptr,
                                        0, nullptr),
            0);
  int count = 0;
  bmi_method_unexpected_info request{};
  method->testunexpected(1, &count, &request, static_cast<int>(kForEver.count()));
  ASSERT_EQ(count, 1);
  EXPECT_EQ(host->addresses_registered, 1);

  EXPECT_EQ(method->unexpected_free(request.buffer), 0);
  EXPECT_EQ(test(kForEver).count, 1);
  method->set_info(BMI_DROP_ADDR, std::exchange(addresses.back(), request.addr));
  EXPECT_TRUE(comes_true([&] {
    method->testunexpected(1, &count, &request, 10);
    return host->addresses_forgotten == 1;
  }));
}

TEST_F(LoadedHost, ItsExchangesAreProtected) {
  const Socket nobody = Socket::reserve_port();
  bmi_method_addr* const peer = look_up(nobody);
  bmi_op_id_t id = 0;
  bmi_size_t size = 0;
  ASSERT_EQ(method->post_recv(&id, peer, nullptr, 0, &size, BMI_EXT_ALLOC, 1, nullptr, 0, nullptr),
            0);
  ASSERT_TRUE(comes_true([] {
    std::uint64_t failed = 0;
    return sluice_counter_value("failed_operations", &failed) == 0 && failed == 1;
  }));
  EXPECT_EQ(test(0ms).count, 0) << "the first test after the post must not report the failure";

  bmi_op_id_t request = 0;
  ASSERT_EQ(
      method->post_sendunexpected(&request, peer, "?", 1, BMI_EXT_ALLOC, 1, nullptr, 0, nullptr),
      0);
  int count = 0;
  bmi_error_code_t error = 0;
  method->testcontext(1, &id, &count, &error, &size, nullptr, 0, 0);
  EXPECT_EQ(count, 1);
  EXPECT_EQ(id, request) << "the request must fail ahead of its answer";
}

// The caller's own work between two tests looks like a busy neighbour's.
TEST_F(LoadedHost, ALoneMethodSleepsHoweverShortTheIdleTime) {
  for (int turn = 0; turn < 20; ++turn) {
    ASSERT_TRUE(waits_out(9ms));
    std::this_thread::sleep_for(50us);
  }
}

TEST_F(LoadedHost, BesideABusyTcpItDoesNotSleep) {
  host->least_message_limit = 16 << 20;
  EXPECT_TRUE(comes_true([&] { return !waits_out(9ms); }));
}

TEST_F(LoadedHost, BeforeLinux513AForkedChildFailsAndSaysWhy) {
  is_old_kernel = true;
  const pid_t child = fork();
  if (child == 0) {
    EXPECT_THAT(log(), Not(HasSubstr("forked child"))) << "it might only exec";
    EXPECT_EQ(method->memalloc(100, BMI_SEND), nullptr);
    int count = 0;
    bmi_method_unexpected_info request{};
    EXPECT_EQ(method->testunexpected(1, &count, &request, 0), -BMI_ENETDOWN);
    EXPECT_THAT(log(), HasSubstr("a forked child cannot go on using RDMA before Linux 5.13"));
    EXPECT_EQ(syslog_lines, 1);
    EXPECT_EQ(method->finalize(), 0);
    _exit(HasFailure() ? 1 : 0);
  }
  is_old_kernel = false;
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(method->memfree(method->memalloc(100, BMI_SEND), 100, BMI_SEND), 0);
}

// pvfs2-client-core, with a pipe for the kernel's device and a byte for each upcall.
class KernelClient : public LoadedHost {
 protected:
  static constexpr int kRequestSlots = 64;

  void SetUp() override {
    ASSERT_EQ(mkfifo("pvfs2-req", 0600), 0);
    device = open("pvfs2-req", O_RDWR | O_NONBLOCK);
    LoadedHost::SetUp();
  }
  void TearDown() override {
    LoadedHost::TearDown();
    close(device);
    unlink("pvfs2-req");
  }

  void call_up(std::size_t count) const {
    EXPECT_EQ(write(device, std::string(count, '!').data(), count), static_cast<ssize_t>(count));
  }
  [[nodiscard]] int read_upcalls() const {
    std::array<char, 5> most{};
    return static_cast<int>(read(device, most.data(), most.size()));
  }
  void expect_a_later_upcall_to_end_the_wait() const {
    const std::jthread process{[&] {
      std::this_thread::sleep_for(50ms);
      call_up(1);
    }};
    EXPECT_FALSE(waits_out(kForEver));
  }

  int device = -1;
};

TEST_F(KernelClient, AnUpcallEndsItsSleep) { expect_a_later_upcall_to_end_the_wait(); }

TEST_F(KernelClient, ItDoesNotSleepUntilItHasReadABurst) {
  call_up(kRequestSlots);
  for (int taken = 0; taken < kRequestSlots; taken += read_upcalls()) {
    ASSERT_FALSE(waits_out(kForEver)) << "with " << taken << " read";
  }
}

TEST_F(KernelClient, ItSleepsWhileItHasNoSlotForAnUpcall) {
  call_up(1);
  for (int turn = 0; turn < kRequestSlots / 4; ++turn) static_cast<void>(test(10ms));
  for (int turn = 0; turn < 5; ++turn) EXPECT_TRUE(waits_out(10ms));
  expect_a_later_upcall_to_end_the_wait();
}

TEST_F(KernelClient, TheBmiThreadOfAThreadedBuildSleepsOn) {
  call_up(1);
  EXPECT_TRUE(std::async(std::launch::async, [&] { return waits_out(10ms); }).get());
}

}  // namespace
}  // namespace sluice::api_test
