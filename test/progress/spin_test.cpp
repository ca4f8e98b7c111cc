#include "progress/spin.hpp"

#include <gtest/gtest.h>

namespace sluice::progress {
namespace {

using namespace std::chrono_literals;
using enum Spin::Way;

class Spins : public testing::Test {
 protected:
  void traffic_after(Duration gap, int times = 1) {
    while (times-- > 0) spin.on_traffic(now += gap);
  }

  Spin spin{std::nullopt};
  Instant now{1h};
};

TEST_F(Spins, YieldsThenSleeps) {
  traffic_after(1s);
  EXPECT_EQ(spin.way_at(now + 99us), yield);
  EXPECT_EQ(spin.way_at(now + 100us), sleep);
}

TEST_F(Spins, OutlastsGapsLikeTheRecentOnesUpToTwoMilliseconds) {
  traffic_after(400us, 2);
  traffic_after(10us, 100);
  EXPECT_EQ(spin.way_at(now + 799us), yield);
  EXPECT_EQ(spin.way_at(now + 800us), sleep);
  traffic_after(1900us);
  EXPECT_EQ(spin.way_at(now + 1999us), yield);
  EXPECT_EQ(spin.way_at(now + 2ms), sleep);
}

TEST_F(Spins, ShortensAgainWhenTheGapsAreTooLong) {
  traffic_after(1ms, 2);
  traffic_after(3ms, 5);
  EXPECT_EQ(spin.way_at(now + 100us), sleep);
}

TEST_F(Spins, OutlastsLongerGapsWhereWakingIsSlow) {
  spin.on_woken(10ms, 10300us);
  traffic_after(6ms, 2);
  EXPECT_EQ(spin.way_at(now + 9599us), yield);
  EXPECT_EQ(spin.way_at(now + 9600us), sleep);

  for (int sleeps = 0; sleeps < 4; ++sleeps) spin.on_woken(10ms, 1s);
  traffic_after(15ms);
  EXPECT_EQ(spin.way_at(now + 19ms), yield);
  EXPECT_EQ(spin.way_at(now + 20ms), sleep);
}

TEST_F(Spins, KeepsToTwoMillisecondsWhileOthersWantTheCoreForBulkData) {
  spin.on_woken(10ms, 10300us);
  traffic_after(6ms, 2);
  spin.on_bulk_work(now);
  spin.on_yielded(now, now + 500us);
  traffic_after(1ms);
  EXPECT_EQ(spin.way_at(now + 2ms), yield);

  spin.on_yielded(now, now + 501us);
  traffic_after(1ms);
  EXPECT_EQ(spin.way_at(now + 2ms), sleep);
  traffic_after(6ms, 4);
  EXPECT_EQ(spin.way_at(now + 6ms), yield);
}

TEST_F(Spins, AWantedCoreAloneDoesNotShortenIt) {
  spin.on_woken(10ms, 10300us);
  traffic_after(6ms, 2);
  spin.on_yielded(now, now + 5ms);
  traffic_after(6ms);
  EXPECT_EQ(spin.way_at(now + 6ms), yield);
}

TEST_F(Spins, NeitherABusyCoreNorTheSlackOfALongSleepIsTakenForSlowWaking) {
  for (const Duration late : {5000us, 50us, 3000us, 4000us}) spin.on_woken(10ms, 10ms + late);
  for (int sleeps = 0; sleeps < 4; ++sleeps) spin.on_woken(1s, 1001ms);
  traffic_after(3ms, 5);
  EXPECT_EQ(spin.way_at(now + 100us), sleep);
}

TEST_F(Spins, AFixedLengthNeitherAdaptsNorYields) {
  spin = Spin{300us};
  traffic_after(1ms, 2);
  EXPECT_EQ(spin.way_at(now + 299us), poll);
  EXPECT_EQ(spin.way_at(now + 300us), sleep);
}

}  // namespace
}  // namespace sluice::progress
