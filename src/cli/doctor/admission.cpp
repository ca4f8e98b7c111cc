// Whether a configuration's `allow` and key keep out whom they should, and let in the servers.
#include <algorithm>

#include "base/text.hpp"
#include "cli/doctor/config.hpp"
#include "connect/socket_address.hpp"

namespace sluice::cli::doctor {

// The file may be for another host, or another user.
void check_key_options(Report& report, const Line& line, const Options& options) {
  if (const auto keyed = with_keys(options); !keyed) {
    const bool is_certain =
        keyed.error().code == Errc::invalid_argument && !options.key_file.path.empty();
    report.add(is_certain ? Level::problem : Level::warning, "key",
               line.about(keyed.error().message),
               is_certain ? "" : "wherever that is so, the method will not start");
  } else if (std::ranges::count(options.keyless, 0U, &IpRange::prefix_bits) > 0) {
    report.warning("key", line.about("keyless lets every address in without the key"),
                   "take keyless out once every node has the key");
  }
}

void check_open_modules(Report& report, const Line& line, const Options& options,
                        const std::vector<std::string>& schemes, bool has_trusted_network) {
  const bool has_key = !options.key_file.path.empty();
  if (!has_key && options.allow.empty()) return;
  for (const std::string& scheme : schemes) {
    if (is_sluice_scheme(scheme) || (scheme == "tcp" && has_trusted_network)) continue;
    report.problem(has_key ? "key" : "allow",
                   line.about(text("{} does not apply to bmi_{}, which is open to all",
                                   has_key ? "key_file" : "allow", scheme)),
                   "take that module out of BMIModules");
  }
}

void check_server_is_allowed(Report& report, const std::vector<IpRange>& allow, const Alias& server,
                             Level gravity) {
  const auto is_allowed = [&](const connect::SocketAddress& one) {
    return any_contains(allow, one.endpoint().address);
  };
  for (const std::string& address : server.addresses) {
    const auto where = place_of(address);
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
