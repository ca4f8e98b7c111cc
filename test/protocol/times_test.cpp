// The histograms of answers and transfers.
#include <numeric>

#include "test/protocol/scene.hpp"

namespace sluice::simulation {
namespace {

using Times = Scene;

std::uint64_t count_in(const Histogram& times) {
  return std::reduce(times.counts().begin(), times.counts().end());
}

// Its bounds are 2^16 and 2^17 us.
constexpr std::size_t kBucketOf100Ms = 17;

TEST_P(Times, OfAnAnswerRunFromItsRequestToTheFirstSendWithThatTag) {
  const Pair pair = connect();
  const Histogram& times = pair.server.node.engine().runtime().answer_times;
  for (const std::size_t bytes : {std::size_t{8}, std::size_t{5000}, kLarge}) {
    const std::uint64_t before = count_in(times);
    const wire::Tag tag = send_unexpected(pair.client, 10).tag;
    cluster.run_for(50ms);
    succeed({&send(pair.server, tag + 100, 8), &receive(pair.client, tag + 100, 8)});
    cluster.run_for(50ms);
    for (int i = 0; i < 2; ++i)
      succeed({&send(pair.server, tag, bytes), &receive(pair.client, tag, bytes)});
    EXPECT_EQ(count_in(times), before + 1);
  }
  EXPECT_EQ(times.counts()[kBucketOf100Ms], 3U);
}

TEST_P(Times, OfATransferRunFromItsPostToItsReport) {
  const Pair pair = connect();
  const Op& early = receive(pair.server, 5, kLarge);
  cluster.run_for(100ms);
  succeed({&early, &send(pair.client, 5, kLarge)});
  succeed(transfer(pair.client, pair.server, 100, kLarge));

  const Runtime& server = pair.server.node.engine().runtime();
  const Runtime& client = pair.client.node.engine().runtime();
  EXPECT_EQ(count_in(server.receive_times), 1U);
  EXPECT_EQ(server.receive_times.counts()[kBucketOf100Ms], 1U);
  EXPECT_EQ(count_in(client.send_times), 1U);
  EXPECT_LT(Duration{client.send_times.sum_ns()}, 50ms);
}

INSTANTIATE_TEST_SUITE_P(, Times,
                         testing::Values(Variant{"mlx5", kStock}, Variant{"mlx5", kVersion2}),
                         name_variant);

TEST(Histogram, ABucketEndsWithItsBound) {
  Histogram times;
  for (const Duration each : std::initializer_list<Duration>{0ns, 1us, 1001ns, 2us, 2001ns, 1h})
    times.add(each, 3);
  EXPECT_EQ(times.counts()[0], 6U);
  EXPECT_EQ(times.counts()[1], 6U);
  EXPECT_EQ(times.counts()[2], 3U);
  EXPECT_EQ(times.counts().back(), 3U);
}

TEST(RequestSampler, TimesFewOfManyAndStillCountsThemAll) {
  protocol::RequestSampler sampler;
  std::uint32_t timed = 0;
  std::uint32_t counted = 0;
  for (int i = 0; i < 1'000'000; ++i) {
    const std::uint32_t weight = sampler.next_weight();
    timed += weight > 0 ? 1 : 0;
    counted += weight;
  }
  EXPECT_LT(timed, 70'000U);
  EXPECT_NEAR(counted, 1'000'000, protocol::RequestSampler::kStride);
  sampler.begin_period();
  EXPECT_EQ(sampler.next_weight(), 1U);
}

}  // namespace
}  // namespace sluice::simulation
