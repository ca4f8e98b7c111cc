// The servers of a configuration, as its Alias lines give them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/ip_address.hpp"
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

// Nothing if it is no address.
std::optional<HostPort> place_of(const std::string& address);

struct Cluster {
  std::vector<Alias> aliases;  // Without the addresses that no module listens on.
  std::string options;         // BMIOpts.
};
// Reports a file that cannot be read, or has no Alias.
Cluster read_cluster(Report& report, const std::string& path);

struct Listening {
  // Otherwise the server takes its port on every address.
  [[nodiscard]] bool binds_specific(const std::string& server) const;

  std::vector<std::string> schemes;           // Of the modules; empty if those are not known.
  std::map<std::string, bool> bind_settings;  // By server. The default has no name.
};

void check_aliases(Report& report, const std::vector<Alias>& aliases, const Listening& listening);

}  // namespace sluice::cli::doctor
