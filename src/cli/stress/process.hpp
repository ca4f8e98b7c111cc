#pragma once

#include "cli/stress/worker.hpp"

namespace sluice::cli::stress {

// The life of a server or client process. Returns its exit status; what went wrong, if anything,
// is in its slot.
int run_process(const Assignment& assignment);

}  // namespace sluice::cli::stress
