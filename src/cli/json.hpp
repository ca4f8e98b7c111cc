// Results for programs. The JSON library is slow to compile, so its users share one unit.
#pragma once

#include <span>
#include <string>

#include "cli/fabric.hpp"
#include "cli/perf/trial.hpp"
#include "cli/stress/result.hpp"
#include "cli/stress/settings.hpp"

namespace sluice::cli {

std::string to_json(const stress::Settings& settings, const Fabric& fabric,
                    const stress::Result& result);
std::string to_json(const Fabric& fabric, std::span<const perf::Measurement> measurements);

}  // namespace sluice::cli
