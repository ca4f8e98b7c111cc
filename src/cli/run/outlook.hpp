#pragma once

#include <cstdint>
#include <string>

namespace sluice::cli {

// Whether the preload will reach the BMI of a program. When it does not, nothing else says so.
struct Outlook {
  enum class Verdict : std::uint8_t { takes_over, partly, unknown, impossible };

  Verdict verdict;
  std::string reason;  // follows the program's name in a sentence; empty for takes_over
};

// Reads the program and its libraries; runs neither.
Outlook assess(const std::string& program_path, const std::string& preload_path);

}  // namespace sluice::cli
