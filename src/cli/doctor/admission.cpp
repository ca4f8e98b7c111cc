// Whether a configuration's `allow` keeps out whom it should, and lets in the servers.
#include <algorithm>

#include "base/bmi_address.hpp"
#include "base/text.hpp"
#include "cli/doctor/config.hpp"
#include "connect/socket_address.hpp"

namespace sluice::cli::doctor {

void check_open_modules(Report& report, const Line& line, const std::vector<std::string>& schemes,
                        bool has_trusted_network) {
  for (const std::string& scheme : schemes) {
    if (is_sluice_scheme(scheme) || (scheme == "tcp" && has_trusted_network)) continue;
    report.problem("allow",
                   line.about(text("allow does not apply to bmi_{}, which is open to all", scheme)),
                   "take that module out of BMIModules");
  }
}

void check_server_is_allowed(Report& report, const std::vector<IpRange>& allow, const Alias& server,
                             Level gravity) {
  const auto is_allowed = [&](const connect::SocketAddress& one) {
    return std::ranges::any_of(
        allow, [&](const IpRange& range) { return range.contains(one.endpoint().address); });
  };
  for (const std::string& address : server.addresses) {
    const auto where = parse_bmi_address(address, scheme_of(address));
    if (!where || !is_sluice_scheme(scheme_of(address))) continue;
    const auto found = connect::resolve(*where);
    if (!found) {
      report.note("allow", server.line.about(text("cannot tell whether it lets {} in: {}",
                                                  server.name, found.error().message)));
    } else if (std::ranges::none_of(*found, is_allowed)) {
      report.add(gravity, "allow",
                 server.line.about(text("allow shuts out the server {}, at {}", server.name,
                                        found->front().endpoint().address.to_string())),
                 "add the servers' own addresses: they call each other");
    }
  }
}

}  // namespace sluice::cli::doctor
