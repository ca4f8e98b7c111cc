// Finding the processes that run Sluice, and asking them.
#pragma once

#include <istream>
#include <vector>

#include "cli/stat/sample.hpp"

namespace sluice::cli::stat {

struct Unreadable {
  pid_t pid;
  std::string program;
  std::string why;
};

struct Survey {
  std::vector<Sample> samples;
  std::vector<Unreadable> unreadable;
};

// Of those processes or, if none is named, of all that run Sluice.
Survey survey(const std::vector<pid_t>& named);

// Those that have a status socket in `sockets`, which has the form of /proc/net/unix.
std::vector<pid_t> listed_processes(std::istream& sockets);

// A sample of each method that the process runs. If there is none, the error says why.
Result<std::vector<Sample>> sample_process(pid_t pid);

// Returns the method's answer. connect/live_change.hpp has the form of both.
Result<std::string> send_change(pid_t pid, std::string_view scheme, std::string_view request);

}  // namespace sluice::cli::stat
