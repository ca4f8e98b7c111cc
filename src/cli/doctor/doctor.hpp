#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace sluice::cli::doctor {

struct Settings {
  // What to examine. With none of these, this host.
  std::optional<std::string> address;  // or a list of them, as in an Alias
  std::string config;
  std::string cluster;
  std::optional<unsigned> pid;

  bool soft = false;

  bool full = false;
  std::string conformance;  // empty: look for it
  std::string report_path;
  bool json = false;
};

inline constexpr const char* kDefaultReportPath = "sluice-report.json";

// Fails if it finds a problem. Warnings do not count.
int run(const Settings& settings);

}  // namespace sluice::cli::doctor
