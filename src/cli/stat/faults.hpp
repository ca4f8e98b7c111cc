// What is broken in a process at one moment, and who is to blame.
#pragma once

#include <string>
#include <vector>

#include "cli/stat/sample.hpp"

namespace sluice::cli::stat {

struct Fault {
  std::string kind;  // "port", "rail", "resume" or "operation"
  std::string evidence;
  std::string advice;
};

// At most one of each kind, causes before their effects.
std::vector<Fault> faults_of(const Sample& sample);

// No answer from a file system that works should take this long.
bool is_stuck(const OperationSample& operation);

}  // namespace sluice::cli::stat
