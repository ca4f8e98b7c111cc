#pragma once

#include <string>

namespace sluice::cli {

// Starts BMI as a server. It listens at that address alone, unless rails may need the host's
// others.
void start_server(const std::string& address);

}  // namespace sluice::cli
