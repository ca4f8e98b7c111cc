#pragma once

#include "cli/stress/settings.hpp"

namespace sluice::cli::stress {

// `sluice stress`. Returns the exit status.
int run(Settings settings);

}  // namespace sluice::cli::stress
