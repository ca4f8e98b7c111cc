// The ways to show periods.
#pragma once

#include <span>
#include <string>

#include "cli/stat/period.hpp"
#include "cli/stat/processes.hpp"

namespace sluice::cli::stat {

// How many of a process's peers and hosts are shown, and which come first.
struct Listing {
  std::size_t peers = SIZE_MAX;
  std::size_t hosts = SIZE_MAX;
  Order peer_order = Order::bytes;
  Order host_order = Order::requests;
};

std::string to_page(const Period& period, const Listing& listing);
// A line for each.
std::string to_overview(std::span<const Period> periods);
// One line, so that --watch gives JSON Lines.
std::string to_json(std::span<const Period> periods, std::span<const Unreadable> unreadable,
                    const Listing& listing);
// The text exposition format, version 0.0.4.
std::string to_prometheus(std::span<const Period> periods, std::span<const Unreadable> unreadable,
                          const Listing& listing);

}  // namespace sluice::cli::stat
