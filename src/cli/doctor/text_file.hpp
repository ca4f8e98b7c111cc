// A configuration file as lines, if OrangeFS can read it as text.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "cli/doctor/report.hpp"

namespace sluice::cli::doctor {

struct Line {
  // "line 12: ..."
  [[nodiscard]] std::string about(std::string_view fact) const;

  std::size_t number;
  std::string text;
};

Result<std::string> read_config_file(const std::string& path);

// Reports a bad encoding. Gives nothing if that leaves no lines to check.
std::optional<std::vector<Line>> lines_of(Report& report, std::string_view contents);

}  // namespace sluice::cli::doctor
