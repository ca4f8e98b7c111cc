// A run, as text for people.
#pragma once

#include "cli/fabric.hpp"
#include "cli/stress/result.hpp"
#include "cli/stress/settings.hpp"
#include "cli/stress/supervisor.hpp"

namespace sluice::cli::stress {

void print_plan(const Settings& settings, const Fabric& fabric);
void print_result(const Settings& settings, const Result& result);

// Prints a line each second at first, and less often as a run goes on.
class ProgressPrinter {
 public:
  void operator()(const Progress& progress);

 private:
  Duration due_ = std::chrono::seconds{1};
  Duration last_elapsed_{};
  std::uint64_t last_bytes_ = 0;
};

}  // namespace sluice::cli::stress
