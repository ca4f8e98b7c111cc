#include <gtest/gtest.h>

#include <memory>
#include <vector>

#include "connect/terms.hpp"
#include "soft/simulation.hpp"
#include "test/support/links.hpp"
#include "test/support/manual_clock.hpp"

namespace sluice::adapter {
namespace {

// An engine whose links have receive buffers of their own, and are never connected.
class OwnReceives : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(engine.adapters().open_descriptors()); }

  std::unique_ptr<link::Link> prepare_link() {
    return test::prepare_link(engine, engine.adapters().preferred().value()).value();
  }
  std::uint64_t pinned_after_trimming() {
    for (int round = 0; round < 2; ++round) engine.adapters().trim();
    return engine.counters()[Counter::pinned_bytes];
  }

  soft::Simulation world;
  soft::HostId host = world.add_host("profile=mlx5");
  test::ManualClock clock;
  protocol::JobQueue jobs;
  protocol::Engine engine{
      clock, jobs, parse_options("shared_receives=off,log=off", "")->options, {}};
};

TEST_F(OwnReceives, ThoseOfAQueuePairThatFailsInItsHandshakeAreFlushedOnce) {
  const auto link = prepare_link();
  ASSERT_TRUE(verbs::apply(link->queue_pair().handle(), verbs::to_state(IBV_QPS_ERR)));
  for (int round = 0; round < 5; ++round) {
    world.settle();
    engine.poll();
  }
  EXPECT_EQ(engine.counters()[Counter::completions], wire::kStockReceiveDepth);
}

TEST_F(OwnReceives, TheCompletionsOfADestroyedQueuePairLeaveItsBuffersToTheirNextUser) {
  auto first = prepare_link();
  ASSERT_TRUE(verbs::apply(first->queue_pair().handle(), verbs::to_state(IBV_QPS_ERR)));
  world.settle();
  first.reset();
  auto second = prepare_link();
  const std::uint64_t with_link = pinned_after_trimming();
  engine.poll();
  EXPECT_EQ(pinned_after_trimming(), with_link);
  second.reset();
  EXPECT_EQ(pinned_after_trimming(), BufferBank::kChunkBytes) << "only the first for sending";
}

}  // namespace
}  // namespace sluice::adapter
