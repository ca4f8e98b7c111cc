#pragma once

#include <span>

namespace sluice::cli {

// `sluice run`: becomes the command, with Sluice preloaded. If it returns instead, the status is as
// from env(1): 125 if Sluice cannot take over, 126 if the command cannot be run, 127 if not found.
int run_command(std::span<char* const> command);

}  // namespace sluice::cli
