#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/ip_address.hpp"

namespace sluice {

// What follows "scheme[-zone]://" in the first entry of a comma list that has this scheme.
std::optional<std::string_view> find_scheme_entry(std::string_view list, std::string_view scheme);

// That entry as "host:port[/anything]". An IPv6 literal stands in brackets.
Result<HostPort> parse_bmi_address(std::string_view list, std::string_view scheme);

// Every entry that has this scheme, in order.
std::vector<Result<HostPort>> parse_bmi_addresses(std::string_view list, std::string_view scheme);

}  // namespace sluice
