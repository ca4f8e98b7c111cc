#include "session/pace.hpp"

#include <gtest/gtest.h>

#include <array>

namespace sluice::session {
namespace {

using namespace std::chrono_literals;

// Which rail gets a further transfer, if the first has this backlog and each has had one trial.
std::size_t rail_for(Duration first_trial, Duration second_trial, std::size_t backlog_bytes) {
  const Instant now{1s};
  std::array<Pace, 2> paces;
  for (const auto& [pace, trial] :
       {std::pair{paces.data(), first_trial}, {&paces[1], second_trial}}) {
    pace->book(kLeastChunkBytes, now - trial);
    pace->on_arrived(kLeastChunkBytes, now);
    pace->release(kLeastChunkBytes);
  }
  paces[0].book(backlog_bytes, now);
  const std::array<const Pace*, 2> rails{paces.data(), &paces[1]};
  return apportion(rails, 256 * kKiB, 8, now).rail;
}

TEST(Pace, LatencyAloneDoesNotBarARailOfAFastFabric) {
  EXPECT_EQ(rail_for(5us, 60us, 4 * kMiB), 1U);
}

TEST(Pace, ARailThatCrawlsIsLeftOutWhateverTheBacklog) {
  EXPECT_EQ(rail_for(5ms, 60ms, 4 * kMiB), 0U);
}

}  // namespace
}  // namespace sluice::session
