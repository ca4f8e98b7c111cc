// Commands to a queue pair or a port that the adapter's firmware is slow to answer.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "test/connect/verbs_tap.hpp"
#include "test/method/fixture.hpp"

namespace sluice::api_test {
namespace {

using SlowCommand = ApiTest;
RUN_WIRED(SlowCommand, kIbNative, kRdmaNative, kRdmaNativeRoce);

std::atomic<bool> firmware_is_busy = false;

void hold_up(Process& side, Milestone milestone) {
  side.run([=](Node&) {
    when_next(milestone, [] {
      firmware_is_busy = true;
      while (firmware_is_busy) std::this_thread::sleep_for(1ms);
    });
  });
}

void await_command(Process& side) {
  eventually("the command",
             [&] { return side.run([](Node&) { return firmware_is_busy.load(); }); });
}

void let_go(Process& side) {
  side.run([](Node&) { firmware_is_busy = false; });
}

TEST_P(SlowCommand, HoldsUpNeitherOtherPeersNorAFork) {
  auto [server, client] = start_pair();
  for (const Milestone each : {Milestone::created, Milestone::initialised, Milestone::connected}) {
    hold_up(server, each);
    Process& newcomer = start_client();
    const Ticket first_word = newcomer.send_unexpected({});
    await_command(server);
    deliver(client, server, kSmall);
    deliver(server, client, kLarge);
    server.run([](Node&) {
      const pid_t child = fork();
      if (child == 0) _exit(0);
      EXPECT_EQ(waitpid(child, nullptr, 0), child);
    });
    let_go(server);
    EXPECT_EQ(newcomer.finish(first_word), 0);
  }
}

TEST_P(SlowCommand, ToThePortsInAHandshakeHoldsUpNoOtherPeer) {
  if (scheme() != "ib") GTEST_SKIP() << "rdma_cm finds the port";
  auto [server, client] = start_pair({"rails=1"});
  hold_up(server, Milestone::listed);
  Process& newcomer = start_client();
  const Ticket first_word = newcomer.send_unexpected({});
  await_command(server);
  converse(client, server);
  let_go(server);
  EXPECT_EQ(newcomer.finish(first_word), 0);
}

TEST_P(SlowCommand, ForAPeerThatLeavesHoldsUpNoOther) {
  auto [server, client] = start_pair({"rails=1"});
  for (const Milestone each : {Milestone::stopped, Milestone::destroyed}) {
    Process& leaver = start_client();
    greet(leaver, server);
    hold_up(server, each);
    leaver.kill();
    await_command(server);
    greet(client, server);
    converse(client, server);
    let_go(server);
    eventually("the peer to go", [&] { return server.counter("peers") == 1; });
  }
}

TEST_P(SlowCommand, IsNotTakenForTheCallersStalling) {
  Process& server = start_server({"max_handshakes=1,peer_timeout_ms=600000"});
  for (const Milestone each : {Milestone::created, Milestone::connected}) {
    hold_up(server, each);
    Process& first = start_client({"peer_timeout_ms=600000"});
    const Ticket first_word = first.send_unexpected({});
    await_command(server);
    Process& second = start_client({"peer_timeout_ms=600000"});
    const Ticket second_word = second.send_unexpected({});
    std::this_thread::sleep_for(1300ms);  // Longer than a caller may stall.
    let_go(server);
    EXPECT_EQ(first.finish(first_word), 0);
    EXPECT_EQ(second.finish(second_word), 0);
  }
  EXPECT_EQ(server.counter("refused_peers"), 0U);
}

TEST_P(SlowCommand, ThatOutlastsItsHandshakeLeavesNoQueuePair) {
  Process& server = start_server();
  Process& client = start_client({"peer_timeout_ms=1000"});
  hold_up(client, Milestone::created);
  const Ticket send = client.send_unexpected({});
  await_command(client);
  EXPECT_PRED1(is_retryable, client.finish(send));
  let_go(client);
  eventually("the QP to go",
             [&] { return client.run([](Node&) { return live_queue_pairs(); }) == 0; });
  greet(client, server);
}

}  // namespace
}  // namespace sluice::api_test
