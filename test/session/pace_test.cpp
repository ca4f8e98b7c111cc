#include "session/pace.hpp"

#include <gtest/gtest.h>

#include <array>

namespace sluice::session {
namespace {

using namespace std::chrono_literals;

// For one of so many transfers, if the first rail has this backlog and each has had one trial.
Portion portion_for(Duration first_trial, Duration second_trial, std::size_t backlog_bytes,
                    std::size_t transfers, Duration exposing = {}) {
  const Instant now{1s};
  std::array<Pace, 2> paces;
  for (const auto& [pace, trial] :
       {std::pair{paces.data(), first_trial}, {&paces[1], second_trial}}) {
    pace->book(kLeastChunkBytes, now - trial);
    for (int chunk = 0; chunk < 20; ++chunk) pace->on_exposed(exposing);
    pace->on_arrived(kLeastChunkBytes, now);
    pace->release(kLeastChunkBytes);
  }
  paces[0].book(backlog_bytes, now);
  const std::array<const Pace*, 2> rails{paces.data(), &paces[1]};
  return apportion(rails, 256 * kKiB, transfers, now);
}

TEST(Pace, LatencyAloneDoesNotBarARailOfAFastFabric) {
  EXPECT_EQ(portion_for(5us, 60us, 4 * kMiB, 8).rail, 1U);
}

TEST(Pace, ARailThatCrawlsIsLeftOutWhateverTheBacklog) {
  EXPECT_EQ(portion_for(5ms, 60ms, 4 * kMiB, 8).rail, 0U);
}

TEST(Pace, ALoneTransferIsHalvedOnFastRailsAndCutShortOnSlowOnes) {
  EXPECT_EQ(portion_for(50us, 50us, 0, 1).bytes, 128 * kKiB);
  EXPECT_EQ(portion_for(13ms, 13ms, 0, 1).bytes, kLeastChunkBytes);
}

TEST(Pace, ALoneTransferStaysWholeWhereRegisteringOutweighsTheWire) {
  EXPECT_EQ(portion_for(50us, 50us, 0, 1, 40us).bytes, 128 * kKiB);
  EXPECT_EQ(portion_for(50us, 50us, 0, 1, 60us).bytes, 256 * kKiB);
}

}  // namespace
}  // namespace sluice::session
