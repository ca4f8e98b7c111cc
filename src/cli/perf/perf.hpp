#pragma once

#include "cli/perf/settings.hpp"

namespace sluice::cli::perf {

// `sluice perf`. Returns the exit status.
int run(const Settings& settings);

}  // namespace sluice::cli::perf
