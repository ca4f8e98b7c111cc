#pragma once

#include <cstdint>
#include <string>

#include "test/simulation/coverage.hpp"

namespace sluice::simulation {

struct Verdict {
  std::string violation;  // Empty if the run has passed.
  Coverage coverage;
  std::uint64_t operations = 0;
  std::uint64_t steps = 0;
  std::uint64_t digest = 0;
};

// One whole run: traffic under faults, then no faults and a demand for progress, then the leaks.
Verdict simulate(std::uint64_t seed, bool tracing = false);

}  // namespace sluice::simulation
