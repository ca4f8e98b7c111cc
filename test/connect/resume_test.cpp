// Between two living Sluice processes, a queue pair or a device that fails costs no operation.
#include <sys/wait.h>
#include <unistd.h>

#include <climits>
#include <thread>
#include <tuple>

#include "test/connect/soft_controls.hpp"
#include "test/connect/traffic.hpp"
#include "test/connect/verbs_tap.hpp"

namespace sluice::api_test {
namespace {

class Resume : public ApiTest {
 protected:
  // At each end in turn, in full flow.
  static void expect_resumed(Pair pair, void (*fault)(Node&), void (*cure)(Node&) = nullptr) {
    {
      const Traffic traffic{pair.server, pair.client};
      for (Process* victim : {&pair.server, &pair.client}) {
        const std::uint64_t lost = victim->counter("lost_links");
        victim->run(fault);
        eventually("the loss", [&] { return victim->counter("lost_links") > lost; });
        if (cure != nullptr) victim->run(cure);
        traffic.await_round();
      }
    }
    for (Process* side : {&pair.server, &pair.client}) {
      EXPECT_GE(side->counter("resumes"), 2U);
      EXPECT_EQ(side->counter("connects"), 1U);
      eventually("the copies to go", [&] { return side->counter("kept_bytes") == 0; });
    }
  }

  static void break_link(Process& victim) {
    victim.run([](Node&) { break_queue_pairs(); });
  }

  static void await_lifetimes_ended(Process& victim, std::size_t count, const Traffic& traffic) {
    eventually("the queue pairs to fail", [&] {
      traffic.await_round();
      return victim.run([](Node&) { return lifetimes_ended(); }) >= count;
    });
  }
};
RUN_WIRED(Resume, kIbNative, kRdmaNative, kRdmaNativeRoce);

class SoftResume : public Resume {
 protected:
  void SetUp() override { NEEDS_SOFT_ADAPTER(); }
};
RUN_WIRED(SoftResume, kIbNative, kRdmaNative, kRdmaNativeRoce);

TEST_P(Resume, AQueuePairIsPutInError) {
  expect_resumed(start_pair(), [](Node&) { break_queue_pairs(); });
}

TEST_P(Resume, AQueuePairIsPutInErrorWhileItIsIdle) {
  auto [server, client] = start_pair();
  for (Process* victim : {&server, &client}) {
    converse(client, server);
    break_link(*victim);
  }
  converse(client, server);
  EXPECT_GE(client.counter("resumes"), 2U);
  EXPECT_EQ(server.counter("connects"), 1U);
}

// Each new queue pair may get the number of the other session's old one.
TEST_P(Resume, TwoServersThatCallEachOtherKeepBothSessions) {
  Process& one = start_server();
  Process& other = spawn();
  const Socket others_port = Socket::reserve_port();
  ASSERT_EQ(other.listen(method(), address(others_port)), 0);
  const auto call_both_ways = [&] {
    for (const auto& [from, to, where] :
         {std::tuple{&other, &one, address()}, std::tuple{&one, &other, address(others_port)}}) {
      ASSERT_EQ(from->look_up(where), 0);
      greet(*from, *to);
    }
  };
  call_both_ways();
  for (std::size_t round = 0; round < scaled(20, 2); ++round) {
    break_link(round % 2 == 0 ? one : other);
    call_both_ways();
  }
  EXPECT_EQ(one.counter("connects"), 2U);
}

TEST_P(Resume, EveryQueuePairFailsAfterAboutFiftyWorkRequests) {
  auto [server, client] = start_pair();
  const Traffic traffic{server, client};
  for (Process* victim : {&server, &client}) {
    victim->run([lifetime = victim == &server ? 53 : 47](Node&) {
      limit_lifetimes(lifetime);
      break_queue_pairs();
    });
    await_lifetimes_ended(*victim, scaled(30, 4), traffic);
    victim->run([](Node&) { limit_lifetimes(INT_MAX); });
  }
  EXPECT_EQ(server.counter("connects"), 1U);
}

// In the handshake, at the exchange of counts, and in the replay.
TEST_P(Resume, TheNextQueuePairsFailDuringTheResume) {
  // A side rail could take one of the lifetimes, and never use it up.
  auto [server, client] = start_pair({.options = "rails=1"});
  const Traffic traffic{server, client};
  for (Process* victim : {&server, &client}) {
    victim->run([](Node&) {
      plan_lifetimes({kStillborn, 0, 1, 2, 4});
      break_queue_pairs();
    });
    await_lifetimes_ended(*victim, 5, traffic);
    traffic.await_round();
  }
  EXPECT_EQ(server.counter("connects"), 1U);
}

TEST_P(SoftResume, ACompletionQueueFails) {
  expect_resumed(start_pair(), [](Node&) { EXPECT_EQ(SOFT(sluice_soft_fail_cqs)(0), 0); });
}

TEST_P(SoftResume, ASendArrivesTwice) {
  expect_resumed(start_pair(), [](Node&) { SOFT(sluice_soft_repeat_sends)(1); });
}

TEST_P(SoftResume, ANeighbourThatDoesNotAnswerArpCostsNothing) {
  if (scheme() != "rdma") GTEST_SKIP() << "only rdma_cm tells of that";
  auto [server, client] = start_pair();
  const Traffic traffic{server, client};
  client.run([](Node&) { EXPECT_EQ(SOFT(sluice_soft_lose_neighbours)(), 0); });
  traffic.await_round();
  EXPECT_EQ(client.counter("lost_links"), 0U);
}

TEST_P(SoftResume, ADeviceFails) {
  expect_resumed(start_pair(), [](Node&) { EXPECT_EQ(SOFT(sluice_soft_fail_device)(0), 0); });
}

TEST_P(SoftResume, ADeviceIsRemovedAndComesBack) {
  if (removal_looks_like_death()) GTEST_SKIP() << "that ends the session, as Devices tests";
  expect_resumed(
      start_pair(), [](Node&) { EXPECT_EQ(SOFT(sluice_soft_set_device_present)(0, 0), 0); },
      [](Node&) {
        std::this_thread::sleep_for(100ms);
        EXPECT_EQ(SOFT(sluice_soft_set_device_present)(0, 1), 0);
      });
}

TEST_P(SoftResume, TheGidMoves) {
  if (on_iwarp()) GTEST_SKIP() << "an iWARP connection does not use a GID";
  expect_resumed(start_pair({.soft = "profile=rxe"}),
                 [](Node&) { EXPECT_EQ(SOFT(sluice_soft_move_gid)(0, 1), 0); });
}

// A peer with shared receive buffers is given far longer, since it may only be short of them.
TEST_P(SoftResume, TheAdapterStopsAndSaysNothing) {
  expect_resumed(start_pair({.options = "peer_timeout_ms=3000,shared_receives=off"}),
                 [](Node&) { EXPECT_EQ(SOFT(sluice_soft_stall_qp)(0), 0); });
}

TEST_P(Resume, ItNeedsNoRoomAmongThePeers) {
  // A side rail that was broken in its handshake would count as refused.
  const Pair pair = start_pair({.options = "max_peers=1,rails=1"});
  expect_resumed(pair, [](Node&) { break_queue_pairs(); });
  EXPECT_EQ(pair.server.counter("refused_peers"), 0U);
}

// Only the end of its queue pair can take back the grant.
TEST_P(Resume, ACancelTowardAStoppedPeerIsReportedAlone) {
  auto [server, client] = start_pair({.options = "peer_timeout_ms=60000"});
  client.receive(kLarge);
  const Message granted{.tag = 5, .bytes = kLarge.bytes};
  const Ticket cancelled = grant_to_stopped(server, client, granted);
  client.send(kLarge);
  const Deadline deadline{1s};
  client.cancel(cancelled);
  EXPECT_EQ(client.finish(cancelled), -BMI_ECANCEL);
  EXPECT_TRUE(deadline.met());

  server.resume();
  for (const Ticket ticket : {server.receive(kLarge), server.send(kLarge)}) {
    EXPECT_EQ(server.finish(ticket), 0);
  }
  client.finish_all();
  EXPECT_EQ(client.counter("connects"), 1U);
}

TEST_P(Resume, AChildForkedDuringThePauseIsANewSession) {
  NEEDS_THREADS_AFTER_FORK();
  Process& server = start_server();
  Process& client = start_client({.options = "peer_timeout_ms=60000"});
  const BMI_addr_t parent = greet(client, server);
  client.receive(kLarge);
  server.stop();
  break_link(client);
  eventually("the pause", [&] { return client.counter("lost_links") > 0; });
  const pid_t child = client.run([](Node& node) {
    const pid_t forked = fork();
    if (forked != 0) return forked;
    const int error = node.finish(node.send_unexpected({}));
    _exit(error == 0 && BMI_finalize() == 0 ? 0 : 1);
  });
  server.resume();

  EXPECT_NE(server.take_unexpected({}), parent);
  server.send({.tag = kLarge.tag, .bytes = kLarge.bytes, .peer = parent});
  client.finish_all();
  client.run([=](Node&) {
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  });
  EXPECT_EQ(server.counter("connects"), 2U);
  EXPECT_EQ(client.counter("connects"), 1U);
}

}  // namespace
}  // namespace sluice::api_test
