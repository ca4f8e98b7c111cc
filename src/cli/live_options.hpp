// The options of running processes: `sluice options --pid`, and `sluice set`.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace sluice::cli {

std::string options_in_force(pid_t pid);

struct SetSettings {
  std::vector<std::string> words;  // Process ids, and then settings.
  bool all = false;
  bool evict = false;
};

int run(const SetSettings& settings);

}  // namespace sluice::cli
