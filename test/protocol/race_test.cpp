// Races between reports, jobs and the end of a link, each staged step by step.
#include "test/protocol/scene.hpp"

namespace sluice::simulation {
namespace {

using Activity = Node::Activity;

class Races : public Scene {
 protected:
  // Moves both nodes and their adapters, but runs no job of `held`, until `done`.
  void run_without_jobs(const Pair& pair, Node& held, const std::function<bool()>& done) {
    for (int rounds = 0; !done(); ++rounds) {
      ASSERT_LT(rounds, 10'000);
      cluster.fabric().step();
      for (Node* each : {&pair.client.node, &pair.server.node}) {
        each->step(Activity::poll);
        if (each != &held) each->step(Activity::job);
      }
    }
  }

  // Up to where the receiver has all the bytes, and has only to take its grant back.
  void fill_grant(const Pair& pair) {
    Node& server = pair.server.node;
    const auto has_job = [&] { return server.has_jobs(); };
    run_without_jobs(pair, server, has_job);
    while (server.step(Activity::job)) {
    }
    run_without_jobs(pair, server, has_job);
  }
};
INSTANTIATE_TEST_SUITE_P(, Races,
                         testing::Values(Variant{"mlx5", kVersion2}, Variant{"mlx5", kVersion1},
                                         Variant{"mlx5", kStock}),
                         name_variant);

TEST_P(Races, AnAnswerThatOvertakesTheAcknowledgementIsReportedAfterTheSend) {
  // While a window was being closed, the acknowledgement would get through.
  const Pair pair = connect({.adapter = "", .options = "memory_windows=off"});
  const Op& answer = receive(pair.client, 1, 100);
  const Op& unrelated = receive(pair.client, 2, 100);
  const Ops write = transfer(pair.client, pair.server, 40'000, 40'000);
  fill_grant(pair);
  cluster.fabric().stall(pair.client.node.host());  // The last acknowledgement is lost.
  succeed({write[1], &send(pair.server, 1, 100), &send(pair.server, 2, 100), &unrelated});
  cluster.settle();
  ASSERT_TRUE(write[0]->open());
  EXPECT_TRUE(answer.open());

  faults.fail_queue_pair(pair.client.node);
  succeed({&answer});
  EXPECT_FALSE(write[0]->open());
}

TEST_P(Races, CancellingATransferThatOnlyAwaitsItsJobResetsNothing) {
  const Pair pair = connect();
  Node& server = pair.server.node;
  send(pair.client, 1, 40'000);
  Op& filled = receive(pair.server, 1, 40'000);
  fill_grant(pair);
  cancel(filled);
  cluster.fabric().advance(600ms);
  server.step(Activity::timers);
  succeed_all();
  EXPECT_TRUE(filled.end->call.whole());
  exchange(pair);
}

TEST_P(Races, AKeyThatOutlivesItsLinkStopsTheOthersBeforeTheReport) {
  Node& server = node({.adapter = "", .options = "memory_windows=off"});
  connect(node(), server);
  const Pair pair = connect(node(), server);
  const Ops ops = transfer(pair.client, pair.server, 2 * kMiB, 2 * kMiB);
  move_bytes(kLarge);
  server.troubled_until = Instant::max();
  pair.server.peer->reset("a test");
  while (pair.server.peer->session() != nullptr) {
    cluster.fabric().advance(50ms);
    server.step(Activity::timers);
  }
  faults.fail_destroys(server, 1s);
  await({ops[1]});
  EXPECT_TRUE(cluster.fabric().connected_qps(server.host()).empty());
}

class WindowRaces : public Races {};
INSTANTIATE_TEST_SUITE_P(, WindowRaces,
                         testing::Values(Variant{"rxe", kVersion2}, Variant{"rxe", kVersion1}),
                         name_variant);

TEST_P(WindowRaces, ALinkThatEndsDuringAJobLeavesNoWindowBound) {
  Node& server = node({.adapter = "", .options = "memory_windows=on"});
  const Pair pair = connect(node(), server);
  // With no early copy to make, the sender's first job shows that it has the grant.
  const Layout source = Layout{40'000}.in(Layout::Memory::pooled);
  const Ops ops = transfer(pair.client, pair.server, source, 40'000);
  // The grant is withdrawn, so nobody invalidates its window.
  run_without_jobs(pair, pair.client.node, [&] { return pair.client.node.has_jobs(); });
  cancel(*ops[0]);
  run_without_jobs(pair, server, [&] { return server.has_jobs(); });
  ASSERT_EQ(server.count(Counter::window_binds), 1U);
  server.step(Activity::job);  // It has begun, and the lock is free.
  server.troubled_until = Instant::max();
  pair.server.peer->reset("a test");
  server.step(Activity::timers);
  ASSERT_EQ(pair.server.peer->session(), nullptr);
  await(ops, 20s);
  cluster.run_for(5s);
  EXPECT_EQ(server.count(Counter::adapter_failures), 0U);
}

}  // namespace
}  // namespace sluice::simulation
