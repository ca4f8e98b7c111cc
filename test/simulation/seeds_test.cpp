#include <gtest/gtest.h>

#include "test/simulation/scenario.hpp"

namespace sluice::simulation {
namespace {

void expect_to_pass(std::uint64_t seed, const Verdict& verdict) {
  EXPECT_EQ(verdict.violation, "") << "replay: ./dev simulate --seed " << seed;
}

TEST(Seeds, TheFirstThousandPassAndReachEveryFaultAndState) {
  std::bitset<kMarks.size()> reached;
  for (std::uint64_t seed = 1; seed <= 1000 && !HasFailure(); ++seed) {
    const Verdict verdict = simulate(seed);
    expect_to_pass(seed, verdict);
    for (std::size_t i = 0; i < kMarks.size(); ++i)
      reached[i] = reached[i] || verdict.coverage.reached(i);
  }
  for (std::size_t i = 0; i < kMarks.size(); ++i) EXPECT_TRUE(reached[i]) << kMarks[i];
}

TEST(Seeds, ARunRepeatsExactly) {
  for (std::uint64_t seed = 1; seed <= 50; ++seed) {
    const Verdict first = simulate(seed);
    const Verdict second = simulate(seed);
    EXPECT_EQ(first.steps, second.steps) << seed;
    EXPECT_EQ(first.digest, second.digest) << seed;
  }
}

}  // namespace
}  // namespace sluice::simulation
