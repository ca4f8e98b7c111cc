#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "cli/fabric.hpp"
#include "cli/perf/trial.hpp"

namespace sluice::cli::perf {

// The counters of sluice.h that fill a trial's Counts.
inline constexpr std::array<const char*, std::tuple_size_v<Counts>> kCountNames{
    "work_requests", "doorbells", "completions", "deferred_posts", "registrations", "copied_bytes"};

struct Settings {
  FabricSettings fabric;

  std::vector<Case> cases{Case::latency, Case::rate, Case::bandwidth, Case::read, Case::scatter};
  std::vector<std::uint64_t> sizes;  // empty: those that suit each case
  bool all_sizes = false;

  Duration time = std::chrono::milliseconds{200};
  std::optional<std::uint64_t> iterations;

  // These override what the case would use.
  std::optional<std::uint64_t> depth;
  std::optional<std::uint64_t> pieces;
  std::string memory;  // "bmi" or "heap"

  bool wait = false;
  bool json = false;
};

}  // namespace sluice::cli::perf
