#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/units.hpp"

namespace sluice::cli::stat {

struct Settings {
  std::vector<pid_t> pids;  // empty: all that this user may look at
  Duration interval = std::chrono::seconds{1};
  bool since_start = false;
  bool watch = false;
  std::optional<std::uint64_t> count;
  std::optional<std::uint64_t> peers;
  std::optional<std::uint64_t> hosts;
  std::string sort;  // "bytes", "requests" or empty
  bool json = false;
  bool prometheus = false;
};

int run(const Settings& settings);

}  // namespace sluice::cli::stat
