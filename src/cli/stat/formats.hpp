// The ways to show periods. Each shows at most `most_peers` peers of a process in a list.
#pragma once

#include <span>
#include <string>

#include "cli/stat/period.hpp"

namespace sluice::cli::stat {

std::string to_page(const Period& period, std::size_t most_peers);
// A line for each.
std::string to_overview(std::span<const Period> periods);
// One line, so that --watch gives JSON Lines.
std::string to_json(std::span<const Period> periods, std::size_t most_peers);
// The text exposition format, version 0.0.4.
std::string to_prometheus(std::span<const Period> periods, std::size_t most_peers);

}  // namespace sluice::cli::stat
