#pragma once

#include <string>
#include <vector>

namespace sluice::cli {

// The first line of a small file, as in /proc and /sys; empty if it cannot be read.
std::string first_line_of(const std::string& path);

// As the shell would expand the pattern, but empty if nothing matches.
std::vector<std::string> paths_matching(const std::string& pattern);

}  // namespace sluice::cli
