#include "connect/turnstile.hpp"

#include <gtest/gtest.h>

namespace sluice::connect {
namespace {

using namespace std::chrono_literals;

constexpr Instant kOpening{1h};

Duration wait_of_last(Turnstile& turnstile, int callers, Instant now, Duration peer_timeout = 10s) {
  Duration wait{};
  while (callers-- > 0) wait = turnstile.take_turn(now, peer_timeout);
  return wait;
}

TEST(Turnstile, LetsABurstThroughAndSpacesOutTheRest) {
  Turnstile turnstile;
  EXPECT_EQ(wait_of_last(turnstile, Turnstile::kBurst, kOpening), 0us);
  EXPECT_EQ(wait_of_last(turnstile, 1, kOpening), 500us);
  EXPECT_EQ(wait_of_last(turnstile, 1, kOpening + 100us), 900us);
}

TEST(Turnstile, SavesUpOneBurstHoweverLongTheQuiet) {
  Turnstile turnstile;
  wait_of_last(turnstile, 1000, kOpening);
  EXPECT_EQ(wait_of_last(turnstile, Turnstile::kBurst, kOpening + 1h), 0us);
  EXPECT_EQ(wait_of_last(turnstile, 1, kOpening + 1h), 500us);
}

TEST(Turnstile, LeavesTheLargestCrowdHalfOfAnyTimeout) {
  for (const Duration timeout : {50ms, 1000ms, 10'000ms, 3'600'000ms}) {
    Turnstile turnstile;
    EXPECT_LE(wait_of_last(turnstile, Turnstile::kLargestCrowd, kOpening, timeout),
              std::min<Duration>(timeout / 2, 5s));
  }
}

}  // namespace
}  // namespace sluice::connect
