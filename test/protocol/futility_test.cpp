// On a path that carries small packets only, every handshake passes and every link gets stuck.
#include "test/protocol/scene.hpp"

namespace sluice::simulation {
namespace {

class NarrowPath : public Scene {
 protected:
  static constexpr Duration kT = 10s;  // The default.
  static constexpr std::size_t kEager = 8000;
  static constexpr std::size_t kBulk = 40'000;
  static constexpr std::uint64_t kMostStuckLinks = 8;

  // The model takes a lost link for needless unless a fault has touched its call.
  void narrow(const Pair& pair) {
    pair.client.end->call.excuse();
    cluster.fabric().set_longest_message(512);
  }

  void get_stuck(const Pair& pair, std::uint64_t links) {
    narrow(pair);
    const Node& client = pair.client.node;
    const std::uint64_t goal = client.count(Counter::lost_links) + links;
    ASSERT_TRUE(cluster.run_until([&] { return client.count(Counter::lost_links) == goal; },
                                  static_cast<int>(links) * kT));
    cluster.fabric().set_longest_message(std::nullopt);
  }

  // Each is long after the first link was lost, so one more in that row would end the session.
  void expect_to_survive_further_losses(const Pair& pair) {
    cluster.run_for(2 * kT);
    faults.fail_queue_pair(pair.server.node);
    succeed({&send_unexpected(pair.client, 10), &send_unexpected(pair.server, 10)}, kT);
    cluster.run_for(kT);
    ASSERT_TRUE(pair.client.end->call.whole());
    const Ops ops = transfer(pair.client, pair.server, kBulk, kBulk);
    get_stuck(pair, 1);
    succeed(ops, kT);
    expect_same_session(pair);
  }
};
INSTANTIATE_TEST_SUITE_P(, NarrowPath,
                         testing::Values(Variant{"mlx5", kVersion2}, Variant{"tavor", kVersion2, 4},
                                         Variant{"cxgb4", kVersion2}, Variant{"rxe", kVersion2}),
                         name_variant);

TEST_P(NarrowPath, EndsTheSessionOfWorkThatNoLinkGetsThrough) {
  Node& server = node();
  Address& looked_up = node().look_up(server);
  for (const std::size_t bytes : {kEager, kBulk}) {
    for (const bool client_sends : {true, false}) {
      SCOPED_TRACE(text("{} bytes from the {}", bytes, client_sends ? "client" : "server"));
      const Pair pair = greet(looked_up);
      const Pair way = client_sends ? pair : Pair{pair.server, pair.client};
      const Instant began = cluster.now();
      const std::uint64_t resumes = server.count(Counter::resumes);
      narrow(pair);
      Ops ops{&receive(way.server, 1, bytes)};
      const Op& sent = send(way.client, 1, bytes);
      if (bytes == kBulk) ops.push_back(&sent);  // An eager send is reported before it arrives.

      expect_connection_errors(ops, (kMostStuckLinks + 2) * kT);
      EXPECT_GT(cluster.now() - began, kT);
      EXPECT_GE(server.count(Counter::resumes) - resumes, kMostStuckLinks - 1);
      cluster.fabric().set_longest_message(std::nullopt);
      cluster.run_for(2 * kT);
      exchange(greet(looked_up));
    }
  }
}

TEST_P(NarrowPath, EndsTheSessionThoughNewerWorkComesAndIsCancelled) {
  const Pair pair = connect();
  const Ops oldest = transfer(pair.client, pair.server, kBulk, kBulk);
  for (wire::Tag tag = 100; oldest.front()->open() && oldest.back()->open(); ++tag) {
    ASSERT_LT(tag, 200);
    const Ops newer{&send(pair.client, tag, kBulk), &receive(pair.server, tag, kBulk)};
    narrow(pair);
    cluster.run_for(kT / 4);
    for (const Op* op : newer) {
      if (op->open()) cancel(*op);
    }
  }
  expect_connection_errors(oldest, 2 * kT);
}

TEST_P(NarrowPath, EndsTheSessionOfAMessageAndATransferThatAreBothStuck) {
  for (const bool same_way : {true, false}) {
    const Pair pair = connect();
    const Pair way = same_way ? pair : Pair{pair.server, pair.client};
    Ops ops = transfer(pair.client, pair.server, kBulk, kBulk);
    get_stuck(pair, kMostStuckLinks / 2);
    narrow(pair);
    ops.push_back(&receive(way.server, 100, kEager));
    send(way.client, 100, kEager);

    expect_connection_errors(ops, (kMostStuckLinks + 2) * kT);
    cluster.fabric().set_longest_message(std::nullopt);
    cluster.run_for(2 * kT);
  }
}

TEST_P(NarrowPath, IsForgottenOnceTheWorkGetsThrough) {
  for (const std::size_t bytes : {kEager, kBulk}) {
    const Pair pair = connect();
    const Ops ops = transfer(pair.client, pair.server, bytes, bytes);
    get_stuck(pair, kMostStuckLinks - 1);
    succeed(ops, kT);
    expect_to_survive_further_losses(pair);
  }
}

// At some steps of the next link, a grant crosses with the sender's abort. The transfer is longer
// than what can be in flight, or the sender could no longer cancel it.
TEST_P(NarrowPath, IsForgottenOnceEitherEndHasCancelledTheWork) {
  const Pair pair = connect({.adapter = "", .options = "bulk_limit=64K"});
  for (const std::size_t half : {0UL, 1UL}) {
    for (std::uint64_t steps = 0; steps < 50 && !HasFailure(); ++steps) {
      SCOPED_TRACE(text("after {} steps", steps));
      faults.fail_queue_pair(pair.client.node);  // A link that has carried bulk data starts no row.
      cluster.run_for(kT);
      const Ops ops = transfer(pair.client, pair.server, kLarge, kLarge);
      get_stuck(pair, kMostStuckLinks - 1);
      const std::uint64_t goal = cluster.steps() + steps;
      cluster.run_until([&] { return cluster.steps() >= goal; }, kT);
      if (ops[half]->open()) cancel(*ops[half]);
      await(ops, kT);
      expect_to_survive_further_losses(pair);
    }
  }
}

}  // namespace
}  // namespace sluice::simulation
