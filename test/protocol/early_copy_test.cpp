// The copy that a send makes while it waits for its grant.
#include "protocol/early_copy.hpp"

#include "test/protocol/scene.hpp"

namespace sluice::simulation {
namespace {

using Activity = Node::Activity;

class EarlyCopies : public Scene {
 protected:
  static std::uint64_t copied(const Pair& pair) {
    return pair.client.node.count(Counter::copied_bytes);
  }

  // The receiver then gets the message only if it is sent from the copy.
  static void spoil(const Op& sent) { std::ranges::fill(sent.buffer.value().whole(), std::byte{}); }

  // Up to where the job has been handed out, and has not run.
  static Op& begin_copy(const Pair& pair) {
    Op& sent = send(pair.client, 1, kLarge);
    EXPECT_FALSE(pair.client.node.has_jobs()) << "a post must not wait for the copy";
    while (pair.client.node.step(Activity::poll)) {
    }
    EXPECT_TRUE(pair.client.node.has_jobs());
    return sent;
  }

  Pair connect_and_settle() {
    const Pair pair = connect();
    cluster.settle();
    return pair;
  }
};
INSTANTIATE_TEST_SUITE_P(, EarlyCopies,
                         testing::Values(Variant{"mlx5", kVersion2}, Variant{"tavor", kVersion1},
                                         Variant{"mlx5", kStock}),
                         name_variant);

TEST_P(EarlyCopies, PinNothingAndAreNotMadeAgain) {
  const Pair pair = connect_and_settle();
  const Layout scattered = Layout::list(10, 4000);
  const std::uint64_t pinned = pair.client.node.count(Counter::pinned_bytes);
  const Op& sent = send(pair.client, 1, scattered);
  cluster.settle();
  EXPECT_EQ(copied(pair), scattered.bytes());
  EXPECT_EQ(pair.client.node.count(Counter::pinned_bytes), pinned);
  spoil(sent);
  succeed({&sent, &receive(pair.server, 1, scattered)});
  EXPECT_EQ(copied(pair), scattered.bytes());
}

TEST_P(EarlyCopies, AreRegisteredWhereTheirSlabCannotBe) {
  const Pair pair = connect_and_settle();
  memory::PinBudget& budget = pair.client.node.engine().heap().budget();
  const std::size_t slabs_part = budget.limit() / 2;
  ASSERT_TRUE(budget.charge(memory::PinUse::granting, slabs_part));
  const Op& sent = begin_copy(pair);
  succeed({&sent, &receive(pair.server, 1, kLarge)});
  EXPECT_EQ(copied(pair), kLarge);
  budget.refund(memory::PinUse::granting, slabs_part);
}

TEST_P(EarlyCopies, AreNotMadeOfWhatIsReadInPlace) {
  const Pair pair = connect_and_settle();
  send(pair.client, 1, Layout{kLarge}.in(Layout::Memory::pooled));
  send(pair.client, 2, kLarge + 1);
  cluster.settle();
  EXPECT_EQ(copied(pair), 0U);
}

TEST_P(EarlyCopies, AreFewAtATime) {
  constexpr std::size_t kMost = protocol::EarlyCopy::kMostAtOnce;
  constexpr std::size_t kBytes = 40'000;
  const Pair pair = connect_and_settle();
  for (int round = 0; round < 2; ++round) {
    const std::uint64_t before = copied(pair);
    for (std::size_t i = 0; i < 2 * kMost; ++i) send(pair.client, 1, kBytes);
    cluster.settle();
    EXPECT_EQ(copied(pair) - before, kMost * kBytes);
    for (std::size_t i = 0; i < 2 * kMost; ++i) receive(pair.server, 1, kBytes);
    succeed_all();
    EXPECT_EQ(copied(pair) - before, 2 * kMost * kBytes);
  }
}

TEST_P(EarlyCopies, ServeAGrantThatComesMeanwhile) {
  const Pair pair = connect_and_settle();
  const Op& sent = begin_copy(pair);
  const Op& received = receive(pair.server, 1, kLarge);
  for (int rounds = 0; !sent.operation->transfer->is_tied_to_buffers(); ++rounds) {
    ASSERT_LT(rounds, 10'000);
    cluster.fabric().step();
    pair.server.node.step(Activity::poll);
    pair.server.node.step(Activity::job);
    pair.client.node.step(Activity::poll);
  }
  pair.client.node.step(Activity::job);
  spoil(sent);
  succeed({&sent, &received});
  EXPECT_EQ(copied(pair), kLarge);
}

TEST_P(EarlyCopies, HoldUpTheReportOfACancel) {
  const Pair pair = connect_and_settle();
  const Op& sent = begin_copy(pair);
  cancel(sent);
  pair.client.node.step(Activity::report);
  EXPECT_TRUE(sent.open());
  await({&sent});
  EXPECT_EQ(sent.outcome, Errc::cancelled);
}

TEST_P(EarlyCopies, HoldUpTheClosingOfAContextWithoutBeingCancelledForIt) {
  const Pair pair = connect_and_settle();
  const protocol::Operation& sent = *begin_copy(pair).operation;
  protocol::Engine& engine = pair.client.node.engine();
  const protocol::ContextId context = sent.posting.context;
  engine.close_context(context);
  engine.cancel_users_of_buffers(context);
  EXPECT_TRUE(engine.uses_buffers_of(context));
  while (pair.client.node.step(Activity::job)) {
  }
  EXPECT_FALSE(engine.uses_buffers_of(context));
  EXPECT_EQ(pair.client.node.count(Counter::open_operations), 1U);
}

}  // namespace
}  // namespace sluice::simulation
