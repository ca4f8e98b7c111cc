// A stream of large messages whose receives are posted one at a time, as OrangeFS's client does.
#include "protocol/read_ahead.hpp"

#include "test/protocol/scene.hpp"

namespace sluice::simulation {
namespace {

class ReadsAhead : public Scene {
 protected:
  static std::uint64_t reads_ahead(const Pair& pair) {
    return pair.client.node.count(Counter::reads_ahead);
  }

  // Two are sent and one is received. Returns the second's send.
  const Op& leave_one_behind(const Pair& pair, const Layout& first_receive = kLarge) {
    const Op& first = send(pair.server, 1, kLarge);
    const Op& second = send(pair.server, 1, kLarge);
    succeed({&first, &receive(pair.client, 1, first_receive)});
    cluster.settle();
    return second;
  }

  // Calls `strike` with the second's send, once at each step of its way.
  void at_every_step_ahead(const Pair& pair, const std::function<void(const Op&)>& strike) {
    for (int steps = 0, taken = 0; taken >= steps - 1; ++steps) {
      const std::uint64_t before = reads_ahead(pair);
      const Op& first = send(pair.server, 1, 40'000);
      const Op& second = send(pair.server, 1, 40'000);
      cluster.settle();
      const Op& received = receive(pair.client, 1, 40'000);
      ASSERT_EQ(reads_ahead(pair), before + 1);
      for (taken = 0; taken < steps && cluster.step();) ++taken;
      strike(second);
      succeed({&first, &received}, 3s);
      cluster.settle();
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, ReadsAhead,
                         testing::Values(Variant{"mlx5", kVersion2}, Variant{"tavor", kVersion2}),
                         name_variant);

TEST_P(ReadsAhead, StayOneMessageAheadOfAFlow) {
  const Pair pair = connect();
  for (int i = 0; i < 8; ++i) send(pair.server, 1, kLarge);
  cluster.settle();
  for (std::uint64_t taken = 1; taken <= 8; ++taken) {
    succeed({&receive(pair.client, 1, taken % 2 == 0 ? Layout::list(64, 4096) : Layout{kLarge})});
    cluster.settle();
    EXPECT_EQ(reads_ahead(pair), std::min<std::uint64_t>(taken, 7));
    EXPECT_EQ(pair.server.node.count(Counter::open_operations), 8 - taken);
  }
  succeed_all();
  if (has_windows()) {
    EXPECT_EQ(pair.client.node.count(Counter::copied_bytes), 8 * kLarge);
  }
}

TEST_P(ReadsAhead, NeedNothingMoreOfTheSenderAndLeaveItsSendOpenUntilTheReceive) {
  const Pair pair = connect();
  const Op& sent = leave_one_behind(pair);
  cluster.run_for(1min);
  EXPECT_TRUE(sent.open());
  pair.server.node.stop();
  succeed({&receive(pair.client, 1, kLarge)});
  pair.server.node.resume();
  succeed({&sent});
}

TEST_P(ReadsAhead, FailBothEndsIfTheReceiveIsTooSmall) {
  const Pair pair = connect();
  at_every_step_ahead(pair, [&](const Op& sent) {
    const Op& received = receive(pair.client, 1, 39'999);
    await({&sent, &received});
    EXPECT_EQ(sent.outcome, Errc::message_too_large);
    EXPECT_EQ(received.outcome, Errc::message_too_large);
  });
}

TEST_P(ReadsAhead, AreForgottenWhenTheirSendIsCancelled) {
  const Pair pair = connect();
  at_every_step_ahead(pair, [&](const Op& sent) {
    cancel(sent);
    await({&sent});
    EXPECT_EQ(sent.outcome, Errc::cancelled);
  });
  succeed(transfer(pair.server, pair.client, 100, kLarge));
  EXPECT_EQ(pair.client.node.count(Counter::backlog_bytes), 0U);
  EXPECT_EQ(pair.client.node.count(Counter::lost_links), 0U);
}

TEST_P(ReadsAhead, ThatFailAtTheSenderFailTheirReceiveAndNoOther) {
  Node& server = node({.adapter = "", .options = "copy_limit=0"});
  const Pair pair = connect(node(), server);
  const Op& first = send(pair.server, 1, kLarge);
  const Op& starved = send(pair.server, 1, kLarge);
  const Op& third = send(pair.server, 1, 100);
  cluster.settle();
  cluster.ledger().memory_may_run_out = true;
  memory::PinBudget& budget = server.engine().heap().budget();
  const std::uint64_t registrations = server.count(Counter::registrations);
  std::size_t taken = 0;
  server.after_step = [&] {
    if (server.count(Counter::registrations) == registrations) return;
    const std::size_t rest = budget.room_for(memory::PinUse::sending);
    if (budget.charge(memory::PinUse::sending, rest)) taken += rest;
  };
  succeed({&first, &receive(pair.client, 1, kLarge)});
  await({&starved}, 1min);
  server.after_step = nullptr;
  budget.refund(memory::PinUse::sending, taken);
  cluster.settle();

  const Op& failed = receive(pair.client, 1, kLarge);
  succeed({&third, &receive(pair.client, 1, kLarge)});
  EXPECT_EQ(starved.outcome, Errc::no_memory);
  EXPECT_EQ(failed.outcome, Errc::no_memory);
}

TEST_P(ReadsAhead, LetTheirSenderCloseItsContextAndStillArrive) {
  const Pair pair = connect();
  const protocol::Operation& sent = *leave_one_behind(pair).operation;
  protocol::Engine& engine = pair.server.node.engine();
  engine.close_context(sent.posting.context);
  EXPECT_FALSE(engine.uses_buffers_of(sent.posting.context));
  succeed({&receive(pair.client, 1, kLarge)});
}

TEST_P(ReadsAhead, ThatAClosingContextCancelsFailTheirReceive) {
  const Pair pair = connect();
  Op& first = send(pair.server, 1, 20'000);
  Op& sent = send(pair.server, 1, kLarge);
  const protocol::Operation& second = *sent.operation;
  cluster.fabric().set_delay(1ms);
  cluster.run_for(10ms);
  const Op& received = receive(pair.client, 1, kLarge);
  ASSERT_TRUE(cluster.run_until([&] { return second.transfer->is_tied_to_buffers(); }, 1s));
  const protocol::ContextId context = second.posting.context;
  pair.server.node.engine().close_context(context);
  pair.server.node.engine().cancel_users_of_buffers(context);
  first.cancelled_at = sent.cancelled_at = cluster.now();
  cluster.run_for(100ms);
  const Op& next = receive(pair.client, 1, kLarge);
  await({&received, &next}, 100ms);
  EXPECT_EQ(next.outcome, Errc::cancelled);
}

TEST_P(ReadsAhead, OutliveALostLink) {
  const Pair pair = connect();
  at_every_step_ahead(pair, [&](const Op& sent) {
    faults.fail_queue_pair(pair.client.node);
    cluster.run_for(2s);
    succeed({&sent, &receive(pair.client, 1, 40'000)});
  });
}

TEST_P(ReadsAhead, ThatFindNoMemoryFailNothingAndWaitForTheirReceive) {
  const Pair pair = connect();
  const Op& first = send(pair.server, 1, kLarge);
  const Op& second = send(pair.server, 1, kLarge);
  cluster.settle();
  const Op& received = receive(pair.client, 1, 2 * kLarge);
  pair.client.node.step(Node::Activity::job);
  memory::PinBudget& budget = pair.client.node.engine().heap().budget();
  const std::size_t rest = budget.room_for(memory::PinUse::granting);
  ASSERT_TRUE(budget.charge(memory::PinUse::granting, rest));
  succeed({&first, &received});
  cluster.run_for(1min);
  EXPECT_EQ(reads_ahead(pair), 1U);
  EXPECT_EQ(pair.client.node.count(Counter::memory_waits), 0U);
  budget.refund(memory::PinUse::granting, rest);
  succeed({&second, &receive(pair.client, 1, kLarge)});
}

TEST_P(ReadsAhead, AreNotMadeWhereAWindowSparesTheCopy) {
  const Pair pair = connect();
  leave_one_behind(pair, Layout{kLarge}.in(Layout::Memory::pooled));
  EXPECT_EQ(reads_ahead(pair), has_windows() ? 0U : 1U);
}

TEST_P(ReadsAhead, AreNotMadeOfAnotherTagOrPastTheCopyLimit) {
  const Pair pair = connect();
  send(pair.server, 1, kLarge);
  send(pair.server, 2, kLarge);
  send(pair.server, 1, kLarge + 1);
  cluster.settle();
  succeed({&receive(pair.client, 1, 2 * kLarge)});
  EXPECT_EQ(reads_ahead(pair), 0U);
}

TEST_P(ReadsAhead, AreNotMadeOfASenderThatWouldReportAtOnce) {
  const Pair pair = connect({.adapter = "", .options = "", .wire_version = kVersion1});
  EXPECT_TRUE(leave_one_behind(pair).open());
  EXPECT_EQ(reads_ahead(pair), 0U);
}

TEST_P(ReadsAhead, AreFewAtATimeAndEndWithTheirSession) {
  constexpr std::size_t kMost = protocol::ReadAhead::kMostAtOnce;
  Node& client = node();
  for (std::size_t i = 0; i <= kMost; ++i) leave_one_behind(connect(client, node()));
  EXPECT_EQ(client.count(Counter::reads_ahead), kMost);
  cluster.nodes().at(1).kill(false);
  cluster.run_for(1min);
  leave_one_behind(connect(client, node()));
  EXPECT_EQ(client.count(Counter::reads_ahead), kMost + 1);
}

}  // namespace
}  // namespace sluice::simulation
