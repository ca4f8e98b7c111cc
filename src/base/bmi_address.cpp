#include "base/bmi_address.hpp"

#include <algorithm>
#include <cstdint>

namespace sluice {
namespace {

bool names_scheme(std::string_view prefix, std::string_view scheme) {
  if (!prefix.starts_with(scheme)) return false;
  const std::string_view zone = prefix.substr(scheme.size());
  if (zone.empty()) return true;
  return zone.size() > 1 && zone[0] == '-' &&
         zone.find_first_of(":-/{}@$#&*^%!;,.?", 1) == std::string_view::npos;
}

}  // namespace

std::optional<std::string_view> find_scheme_entry(std::string_view list, std::string_view scheme) {
  constexpr std::string_view kDivider = "://";
  while (!list.empty()) {
    const std::string_view entry = list.substr(0, list.find_first_of(", \t\r\n"));
    list.remove_prefix(std::min(entry.size() + 1, list.size()));
    const std::size_t divider = entry.find(kDivider);
    if (divider != std::string_view::npos && names_scheme(entry.substr(0, divider), scheme)) {
      return entry.substr(divider + kDivider.size());
    }
  }
  return std::nullopt;
}

Result<HostPort> parse_bmi_address(std::string_view list, std::string_view scheme) {
  const auto malformed = [&](std::string_view flaw) {
    return failure(Errc::invalid_argument, "address \"{}\" {}; write {}://host:port",
                   printable(list), flaw, scheme);
  };
  const auto entry = find_scheme_entry(list, scheme);
  if (!entry) return malformed("has no entry for this method");

  const std::string_view host_port = entry->substr(0, entry->find('/'));
  const std::size_t colon = host_port.rfind(':');
  if (colon == std::string_view::npos || host_port.ends_with(']')) return malformed("has no port");

  std::string_view host = host_port.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (host.find_first_of(":[]") != std::string_view::npos) {
    return malformed("has a malformed host (an IPv6 address goes in brackets)");
  }
  if (host.empty()) return malformed("has no host");

  const auto port = parse_decimal(host_port.substr(colon + 1), UINT16_MAX);
  if (!port || *port == 0) return malformed("needs a port from 1 to 65535");
  return HostPort{std::string{host}, static_cast<std::uint16_t>(*port)};
}

std::vector<Result<HostPort>> parse_bmi_addresses(std::string_view list, std::string_view scheme) {
  std::vector<Result<HostPort>> all;
  while (const auto entry = find_scheme_entry(list, scheme)) {
    all.push_back(parse_bmi_address(list, scheme));
    list = {entry->end(), list.end()};
  }
  return all;
}

}  // namespace sluice
