// The trap of two ports in one subnet. Linux routes by destination alone and answers ARP on any
// interface, so both rails then share one cable, or neither works.
#include <algorithm>

#include "cli/doctor/checks.hpp"
#include "cli/files.hpp"

namespace sluice::cli::doctor {
namespace {

// The kernel goes by the greater of the two.
std::uint64_t setting_of(const std::string& interface, std::string_view name) {
  const auto read = [&](std::string_view scope) {
    return parse_decimal(first_line_of(text("/proc/sys/net/ipv4/conf/{}/{}", scope, name)), 8)
        .value_or(0);
  };
  return std::max(read("all"), read(interface));
}

bool share_a_subnet(const verbs::Interface& one, const verbs::Interface& other) {
  return one.name != other.name && std::ranges::any_of(one.addresses, [&](const IpRange& subnet) {
           return subnet.base().is_ipv4() && !subnet.base().is_link_local() &&
                  std::ranges::any_of(other.addresses, [&](const IpRange& own) {
                    return subnet.contains(own.base());
                  });
         });
}

void report_shared_subnet(Report& report, const std::string& one, const std::string& other) {
  constexpr std::string_view kRules = "a routing table and an `ip rule from ADDRESS` for each";
  const auto is_set = [](const std::string& name) {
    return setting_of(name, "arp_ignore") >= 1 && setting_of(name, "arp_announce") == 2 &&
           setting_of(name, "rp_filter") != 1;
  };
  const std::string fact = text("{} and {} are in one subnet", one, other);
  if (is_set(one) && is_set(other)) {
    report.note("subnet", text("{}; ARP is set for that, and they also need {}", fact, kRules));
    return;
  }
  report.warning("subnet", fact + ", so Linux may answer ARP and route for both on one cable",
                 text("give each a subnet of its own; or set arp_ignore=1, arp_announce=2 and "
                      "rp_filter=2 on both, with {}",
                      kRules));
}

}  // namespace

void check_subnets(Report& report, const verbs::Ports& ports) {
  std::vector<const verbs::Interface*> interfaces;
  for (const verbs::Port* port : ports) {
    for (const verbs::Interface& interface : port->interfaces) interfaces.push_back(&interface);
  }
  for (std::size_t i = 0; i < interfaces.size(); ++i) {
    for (std::size_t j = i + 1; j < interfaces.size(); ++j) {
      if (share_a_subnet(*interfaces[i], *interfaces[j]))
        report_shared_subnet(report, interfaces[i]->name, interfaces[j]->name);
    }
  }
}

}  // namespace sluice::cli::doctor
