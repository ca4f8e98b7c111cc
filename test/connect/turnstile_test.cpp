#include "connect/turnstile.hpp"

#include <gtest/gtest.h>

namespace sluice::connect {
namespace {

using namespace std::chrono_literals;

class Turnstiles : public testing::Test {
 protected:
  Turnstiles() {
    options.max_handshakes = 1024;
    options.peer_timeout = 10s;
  }

  Duration next_wait() { return turnstile.take_turn(now, options); }
  int count_held_of(int callers) {
    int held = 0;
    while (callers-- > 0) held += next_wait() > 0us ? 1 : 0;
    return held;
  }

  Turnstile turnstile;
  Options options;
  Instant now{1h};
};

TEST_F(Turnstiles, LetABurstThroughAndSpaceOutTheRest) {
  EXPECT_EQ(count_held_of(Turnstile::kBurst), 0);
  EXPECT_EQ(next_wait(), 800us);
  now += 100us;
  EXPECT_EQ(next_wait(), 1500us);
}

TEST_F(Turnstiles, SaveUpOneBurstHoweverLongTheQuiet) {
  count_held_of(1000);
  now += 1h;
  EXPECT_EQ(count_held_of(Turnstile::kBurst), 0);
  EXPECT_EQ(next_wait(), 800us);
}

TEST_F(Turnstiles, LeaveRoomInTheTableOfHandshakes) {
  EXPECT_EQ(count_held_of(10'000), 896);
  now += 2ms;
  EXPECT_EQ(count_held_of(10'000), 2);
}

TEST_F(Turnstiles, HoldNobodyForMuchOfTheTimeout) {
  options.peer_timeout = 80ms;
  EXPECT_EQ(count_held_of(10'000) * Turnstile::kGap, 8ms);
}

}  // namespace
}  // namespace sluice::connect
