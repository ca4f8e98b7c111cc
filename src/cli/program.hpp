// Running other programs.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "cli/child.hpp"

namespace sluice::cli {

// Becomes the program, or throws. The first argument is the name that it is called by.
[[noreturn]] void execute(const std::string& path, std::vector<std::string> arguments);

struct Transcript {
  Child::Ending ending;
  std::string output;
  std::string errors;
};

// Runs a program's path and arguments to their end, which SIGALRM brings about after `time_limit`.
Transcript run_program(const std::vector<std::string>& command, std::chrono::seconds time_limit);

}  // namespace sluice::cli
