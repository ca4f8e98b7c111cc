// What a process may do to the library inside it: fork, exit, take signals, run out of descriptors.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "test/method/fixture.hpp"

namespace sluice::api_test {
namespace {

using Hosts = ApiTest;
RUN_WIRED(Hosts, kIbNative, kIbStock, kRdmaNative, kRdmaStock);

// Rounds of traffic both ways, with `meanwhile` called while each is in flight.
auto traffic(std::size_t rounds, auto meanwhile) {
  return [=](Node& node) {
    for (std::size_t serial = 0; serial < rounds; ++serial) {
      for (const std::size_t bytes : {200UL, 400 * kKiB}) {
        node.receive({.bytes = bytes, .serial = serial});
        node.send({.bytes = bytes, .serial = serial, .memory = Memory::from_bmi});
      }
      meanwhile();
      node.finish_all();
    }
    EXPECT_EQ(counter("connects"), 1U);
  };
}

void fork_and_exec() {
  const pid_t child = fork();
  if (child == 0) {
    std::array<char*, 1> no_environment{};
    execle("/bin/true", "true", nullptr, no_environment.data());
    _exit(1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_P(Hosts, ChildrenThatExecLeaveTrafficUnharmed) {
  auto [server, client] = start_pair();
  const auto forking = traffic(scaled(20, 4), fork_and_exec);
  together(server, forking, client, forking);
  greet(start_client(), server);
}

TEST_P(Hosts, AChildCarriesOnWithTheOldHandleAfterItsParentExits) {
  NEEDS_THREADS_AFTER_FORK();
  auto [server, client] = start_pair({.options = "peer_timeout_ms=2000"});
  converse(client, server);
  const Ticket inherited = client.receive({.memory = Memory::from_bmi});
  const Ticket to_the_parent = server.receive({});
  client.daemonize();
  EXPECT_PRED1(is_retryable, client.finish(inherited));
  greet(client, server);
  converse(client, server);
  deliver(server, client, {.bytes = 200 * kKiB, .memory = Memory::from_bmi});
  EXPECT_PRED1(is_retryable, server.finish(to_the_parent));
}

TEST_P(Hosts, AChildThatFinalizesLeavesItsParentConnected) {
  NEEDS_THREADS_AFTER_FORK();
  auto [server, client] = start_pair();
  client.receive(kLarge);
  client.run([](Node&) {
    const pid_t child = fork();
    if (child == 0) _exit(BMI_finalize());
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  });
  server.send(kLarge);
  client.finish_all();
  EXPECT_EQ(client.counter("connects"), 1U);
}

// Closing its context cancels the granted receive, which must not be said on the parent's link.
TEST_P(Hosts, AChildThatClosesItsContextLeavesItsParentsTransferAlone) {
  NEEDS_THREADS_AFTER_FORK();
  auto [server, client] = start_pair();
  server.send(kLarge);
  server.send(kSmall);
  client.finish(client.receive(kSmall));
  server.stop();
  client.receive(kLarge);
  client.run([](Node& node) {
    const pid_t child = fork();
    if (child == 0) {
      BMI_close_context(node.context);
      _exit(BMI_finalize());
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  });
  server.resume();
  client.finish_all();
}

TEST_P(Hosts, SmallSendsArriveThoughTheSenderExitsWithoutFinalize) {
  auto [server, client] = start_pair();
  client.begin([](Node& node) {
    for (std::size_t serial = 0; serial < 10; ++serial) node.send_unexpected({.serial = serial});
    node.finish_all();
    std::exit(0);  // NOLINT(concurrency-mt-unsafe)
  });
  client.await_exit();
  for (std::size_t serial = 0; serial < 10; ++serial) server.take_unexpected({.serial = serial});
}

std::atomic<int> signals_taken = 0;

void ring_every(std::chrono::microseconds period) {
  struct sigaction action{};
  action.sa_handler = [](int) { ++signals_taken; };  // Without SA_RESTART.
  sigaction(SIGALRM, &action, nullptr);
  const itimerval timer{{0, period.count()}, {0, period.count()}};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

TEST_P(Hosts, SignalsInterruptAnyCallAndLoseNothing) {
  Process& server = spawn();
  Process& client = spawn();
  for (Process* side : {&server, &client}) {
    side->run([period = 1us * scaled(300, 3000)](Node&) { ring_every(period); });
  }
  ASSERT_EQ(server.listen(method(), address()), 0);
  ASSERT_EQ(client.look_up(address()), 0);
  greet(client, server);
  const auto interrupted = traffic(scaled(50, 5), [] {});
  together(server, interrupted, client, interrupted);
  EXPECT_GT(client.run([](Node&) { return signals_taken.load(); }), 0);
}

// Lowers the limit, so that `spare` more descriptors can be opened. Returns the old one.
rlimit leave_descriptors(int spare) {
  rlimit old{};
  getrlimit(RLIMIT_NOFILE, &old);
  int limit = 0;
  while (fcntl(limit, F_GETFD) != -1 || spare-- > 0) ++limit;
  const rlimit lowered{static_cast<rlim_t>(limit), old.rlim_max};
  setrlimit(RLIMIT_NOFILE, &lowered);
  return old;
}

TEST_P(Hosts, AServerOutOfDescriptorsServesOnAndAcceptsAgainLater) {
  NEEDS_ALL_DESCRIPTORS();
  auto [server, client] = start_pair();
  Process& latecomer = start_client();
  const rlimit usual = server.run([](Node&) { return leave_descriptors(0); });
  const Ticket first_try = latecomer.send_unexpected({});
  std::this_thread::sleep_for(200ms);
  converse(client, server);
  server.run([=](Node&) { setrlimit(RLIMIT_NOFILE, &usual); });
  if (const int error = latecomer.finish(first_try); error != 0) {
    EXPECT_PRED1(is_retryable, error);
    latecomer.send_unexpected({});
  }
  server.take_unexpected({});
  converse(latecomer, server);
}

TEST_P(Hosts, AClientFailsCleanlyAtWhicheverStepDescriptorsRunOut) {
  NEEDS_ALL_DESCRIPTORS();
  Process& server = start_server();
  Process& client = spawn();
  client.run([where = Text{address()}](Node& node) {
    ASSERT_EQ(BMI_initialize(nullptr, nullptr, 0, nullptr), 0);
    int error = -1;
    for (int spare = 0; error != 0 && spare < 50; ++spare) {
      const rlimit usual = leave_descriptors(spare);
      error = BMI_addr_lookup(&node.peer, where.c_str(), nullptr);
      if (error == 0) error = node.finish(node.send_unexpected({}));
      setrlimit(RLIMIT_NOFILE, &usual);
      EXPECT_TRUE(error == 0 ? spare > 0 : is_retryable(error)) << spare << " gave " << error;
      EXPECT_NE(error, -BMI_ENODEV) << "the device is not to blame";
    }
    EXPECT_EQ(error, 0);
  });
  server.take_unexpected({});
  converse(client, server);
}

}  // namespace
}  // namespace sluice::api_test
