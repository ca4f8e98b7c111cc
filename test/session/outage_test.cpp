#include "session/outage.hpp"

#include <set>

#include "link/liveness.hpp"
#include "test/support/property.hpp"

namespace sluice::session {
namespace {

using namespace std::chrono_literals;

Duration any_peer_timeout() {
  return 1ms * *rc::gen::resize(100, rc::gen::inRange(100, *rc::gen::element(2000, 3'600'000)));
}

TEST(Outage, APauseOutlastsTheTimeoutAndEndsWithinTwiceThatOfTheSilence) {
  test::check_property([] {
    using link::Liveness;
    const Duration timeout = any_peer_timeout();
    const Duration to_notice =
        timeout * (Liveness::kPatienceIfReplaceable + 1) / Liveness::kBeatsPerTimeout;
    const Duration period = redial_period(timeout, 100, *rc::gen::arbitrary<std::uint64_t>());
    RC_ASSERT(pause_for_outage(timeout) > timeout + period);
    RC_ASSERT(to_notice + pause_for_outage(timeout) <= 2 * timeout);
    RC_ASSERT(to_notice + pause_for_stopped_peer(timeout) <= 5 * timeout);
  });
}

TEST(Outage, TwoRedialsThatMissTheReturnAreFollowedWithinOneAndAHalfSeconds) {
  test::check_property([] {
    const Duration timeout = any_peer_timeout();
    const Duration period = redial_period(timeout, *rc::gen::arbitrary<unsigned>(),
                                          *rc::gen::arbitrary<std::uint64_t>());
    RC_ASSERT(2 * std::max(redial_patience(timeout), period) <= 1200ms);
  });
}

TEST(Outage, ARedialThatThePeersKernelHoldsForASecondStillComesInTime) {
  test::check_property([] {
    const Duration timeout = any_peer_timeout();
    const Duration period = redial_period(timeout, *rc::gen::arbitrary<unsigned>(),
                                          *rc::gen::arbitrary<std::uint64_t>());
    RC_ASSERT(std::max(kHurriedPatience, period) + 1s <= 1250ms);
  });
}

TEST(Outage, NeitherTheFirstRedialHurriesNorTheLastOnes) {
  EXPECT_FALSE(redial_hurries(10s, 0, 0s));
  EXPECT_TRUE(redial_hurries(10s, 1, 600ms));
  EXPECT_TRUE(redial_hurries(10s, 30, 9900ms));
  EXPECT_FALSE(redial_hurries(10s, 31, 10s));
}

TEST(Outage, TheFirstRedialIsAtOnceAndLaterOnesBackOff) {
  test::check_property([] {
    const Duration timeout = any_peer_timeout();
    const auto noise = *rc::gen::arbitrary<std::uint64_t>();
    RC_ASSERT(redial_period(timeout, 0, noise) == Duration{});
    for (unsigned failures = 1; failures < 40; ++failures) {
      const Duration period = redial_period(timeout, failures, noise);
      RC_ASSERT(period >= 2ms);
      RC_ASSERT(period + 1us >= redial_period(timeout, failures - 1, noise));
    }
  });
}

TEST(Outage, NoiseSpreadsRedialsOverHalfTheirPeriod) {
  std::set<Duration> periods;
  for (std::uint64_t noise = 0; noise < 256; ++noise) periods.insert(redial_period(10s, 8, noise));
  EXPECT_GT(periods.size(), 200U);
  EXPECT_LT(*periods.begin(), 131ms);
  EXPECT_GE(*periods.begin(), 125ms);
  EXPECT_EQ(*periods.rbegin(), 250ms);
}

TEST(Futility, NeedsEightLinksAndAWholePause) {
  const Instant start{1h};
  Futility<int> futility;
  for (int lost = 0; lost < 7; ++lost) futility.on_link_lost(1, start + (lost * 1s));
  EXPECT_FALSE(futility.hopeless(10s, start + 1h));
  futility.on_link_lost(1, start + 7s);
  EXPECT_FALSE(futility.hopeless(10s, start + 12499ms));
  EXPECT_TRUE(futility.hopeless(10s, start + 12500ms));
}

TEST(Futility, OneLinkThatGetsTheWorkDoneRestartsTheCountAndTheClock) {
  const Instant start{1h};
  for (const std::optional<int> undone : {std::optional<int>{}, std::optional{2}}) {
    Futility<int> futility;
    for (int lost = 0; lost < 20; ++lost) futility.on_link_lost(1, start);
    futility.on_link_lost(undone, start + 1min);
    EXPECT_EQ(futility.links(), undone ? 1U : 0U);
    for (int lost = 0; lost < 8; ++lost) futility.on_link_lost(2, start + 1min);
    EXPECT_FALSE(futility.hopeless(10s, start + 1min + 12s));
    EXPECT_TRUE(futility.hopeless(10s, start + 1min + 13s));
  }
}

TEST(BarrenLinks, CountsThoseThatRepeatTheFirstGrantOrCarryNothing) {
  BarrenLinks barren;
  const auto count_after = [&](std::initializer_list<std::size_t> offsets, std::uint64_t passed) {
    for (const std::size_t offset : offsets) barren.on_grant(wire::TransferId{1}, offset);
    barren.on_link_lost(passed);
    return barren.count();
  };
  EXPECT_EQ(count_after({0, 100}, 0), 0U);
  EXPECT_EQ(count_after({0}, 5), 1U);
  EXPECT_EQ(count_after({}, 5), 2U);
  EXPECT_EQ(count_after({0, 100, 200}, 5), 3U);
  EXPECT_EQ(count_after({100}, 5), 0U);
  EXPECT_EQ(count_after({}, 5), 1U);
  EXPECT_EQ(count_after({}, 6), 0U);
}

}  // namespace
}  // namespace sluice::session
