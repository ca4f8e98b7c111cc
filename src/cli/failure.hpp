#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace sluice::cli {

inline constexpr int kExitSuccess = 0;
inline constexpr int kExitFailure = 1;
inline constexpr int kExitUsage = 2;

// The command could not do its work. main() prints the text and exits with kExitFailure.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The command line asks for something impossible. Exits with kExitUsage.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

[[noreturn]] inline void throw_errno(const std::string& what) {
  throw std::system_error(errno, std::generic_category(), what);
}

}  // namespace sluice::cli
