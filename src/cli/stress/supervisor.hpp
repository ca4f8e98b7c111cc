#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "cli/fabric.hpp"
#include "cli/stress/result.hpp"
#include "cli/stress/settings.hpp"

namespace sluice::cli::stress {

struct Progress {
  Duration elapsed;
  std::string_view activity;  // a workload's name, "serving" or "finishing"
  std::uint64_t bytes;
  std::uint64_t jobs_done;
  std::uint64_t jobs_failed;
};

// Runs this host's processes from start to end, or to the first broken promise. The calling
// process makes no BMI call itself. SIGINT or SIGTERM winds the run down; a second one ends it.
Result supervise(const Settings& settings, const Fabric& fabric,
                 const std::function<void(const Progress&)>& show);

}  // namespace sluice::cli::stress
