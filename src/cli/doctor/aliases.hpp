// The servers of a configuration, as its Alias lines give them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/doctor/directives.hpp"
#include "cli/doctor/report.hpp"

namespace sluice::cli::doctor {

struct Alias {
  // Nothing, and a problem, if it lacks a name or an address.
  static std::optional<Alias> read(Report& report, const Directive& directive);

  // A module listens on the first address that has its scheme.
  [[nodiscard]] std::optional<std::string> address_for(std::string_view scheme) const;

  Line line;
  std::string name;
  std::vector<std::string> addresses;
};

// Reports a file that cannot be read, or has none.
std::vector<Alias> read_aliases(Report& report, const std::string& path);

struct Listening {
  std::vector<std::string> schemes;  // Of the modules; empty if those are not known.
  bool binds_specific = false;       // Otherwise a server takes its port on every address.
};

void check_aliases(Report& report, const std::vector<Alias>& aliases, const Listening& listening);

}  // namespace sluice::cli::doctor
