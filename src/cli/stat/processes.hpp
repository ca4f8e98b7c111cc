// Finding the processes that run Sluice, and asking them.
#pragma once

#include <istream>
#include <string>
#include <vector>

#include "cli/stat/sample.hpp"

namespace sluice::cli::stat {

// The first line of a small file, as in /proc and /sys; empty if it cannot be read.
std::string first_line_of(const std::string& path);

// Those that have a status socket in `sockets`, which has the form of /proc/net/unix.
std::vector<pid_t> listed_processes(std::istream& sockets);

// A sample of each method that the process runs. If there is none, the error says why.
Result<std::vector<Sample>> sample_process(pid_t pid);

}  // namespace sluice::cli::stat
