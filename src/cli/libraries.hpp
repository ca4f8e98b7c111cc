#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sluice::cli {

// The path of the loaded shared object whose file name begins with `prefix`.
std::optional<std::string> loaded_library(std::string_view prefix);

// The absolute path of one of Sluice's libraries, such as "libsluice-soft.so". They are all in one
// folder, so it is found beside the libsluice that this program runs with, whether that is in a
// build tree, installed, or moved since. Throws Failure if it is not there.
std::string companion_library(std::string_view file_name);

// Adds a library to LD_PRELOAD, for the programs that this process goes on to execute.
void preload(const std::string& path);

// Whether LD_PRELOAD names the library, which is not to say that it was loaded.
bool is_preloaded(std::string_view path);

}  // namespace sluice::cli
