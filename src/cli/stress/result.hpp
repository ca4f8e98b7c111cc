#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/stress/settings.hpp"
#include "cli/units.hpp"

namespace sluice::cli::stress {

// The sum of the processes in one role, including those that were replaced.
struct Side {
  struct Counter {
    std::string_view name;
    std::uint64_t value;  // a total is summed over the processes; else the highest in any one
  };

  [[nodiscard]] std::uint64_t counter(std::string_view name) const {
    for (const Counter& counter : counters) {
      if (counter.name == name) return counter.value;
    }
    return 0;
  }

  std::string_view name;
  std::uint64_t posted = 0;
  std::uint64_t succeeded = 0;
  std::uint64_t failed = 0;
  std::uint64_t cancelled = 0;
  std::uint64_t abandoned = 0;
  std::uint64_t bytes = 0;
  std::uint64_t jobs_done = 0;
  std::uint64_t jobs_failed = 0;
  std::uint64_t peak_resident_bytes = 0;
  std::array<std::uint64_t, kFaultNames.size()> faults{};
  std::vector<Counter> counters{};
};

struct JobFigures {
  Workload kind;
  std::uint64_t count;
  std::uint64_t bytes;
  Duration median;
  Duration p90;
  Duration p99;
  Duration longest;
};

struct Result {
  [[nodiscard]] double bytes_per_second() const {
    return bytes > 0 ? static_cast<double>(bytes) / to_seconds(elapsed) : 0;
  }

  std::optional<std::string> error;
  bool interrupted = false;
  Duration elapsed{};
  std::uint64_t bytes = 0;
  std::optional<double> fairness;  // the bytes of the slowest client over those of the fastest
  std::vector<JobFigures> jobs;
  std::vector<Side> sides;
};

}  // namespace sluice::cli::stress
