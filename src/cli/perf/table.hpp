// Measurements as text, in the columns and units of perftest.
#pragma once

#include "cli/perf/trial.hpp"

namespace sluice::cli::perf {

void print_heading(const Trial& trial);
void print_row(const Measurement& measurement);

}  // namespace sluice::cli::perf
