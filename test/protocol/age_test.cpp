// How old the oldest open operation is taken to be, which decides whether a peer is called stuck.
#include "test/protocol/scene.hpp"

namespace sluice::simulation {
namespace {

using Age = Scene;

TEST_P(Age, OfAReceiveGrowsOnlyWhileNoTransferEnds) {
  const Pair pair = connect();
  protocol::Engine& engine = pair.client.node.engine();
  const auto oldest = [&] { return engine.age_of(*engine.operations().oldest()); };
  ASSERT_EQ(engine.operations().oldest(), nullptr);

  const Op& answer = receive(pair.client, 999, 100);
  for (int second = 0; second < 15; ++second) {
    succeed(transfer(pair.client, pair.server, kLarge, kLarge));
    cluster.run_for(1s);
  }
  EXPECT_LE(oldest(), 2s);
  cluster.run_for(15s);
  EXPECT_GE(oldest(), 12s);
  EXPECT_LE(oldest(), 16s);
  succeed({&send(pair.server, 999, 100), &answer});
}

INSTANTIATE_TEST_SUITE_P(, Age,
                         testing::Values(Variant{"mlx5", kStock}, Variant{"mlx5", kVersion2}),
                         name_variant);

}  // namespace
}  // namespace sluice::simulation
