#include "verbs/port_addresses.hpp"

#include <algorithm>

#include "base/stable_sort.hpp"

namespace sluice::verbs {
namespace {

constexpr std::size_t kMostForOnePort = 4;

// As iWARP's are: a MAC address, and then zeros.
bool is_hardware_address(const wire::Gid& gid) {
  constexpr std::size_t kMacBytes = 6;
  return std::all_of(gid.bytes.begin() + kMacBytes, gid.bytes.end(),
                     [](std::uint8_t byte) { return byte == 0; });
}

// On RoCE a GID is itself an IP address, even if its interface cannot be seen.
std::vector<IpRange> routable_addresses(const GidEntry& entry, const Port& port) {
  std::vector<IpRange> addresses = addresses_beside(entry, port);
  if (port.layer == wire::LinkLayer::ethernet && !is_hardware_address(entry.gid)) {
    const auto subnet = std::ranges::find_if(
        addresses, [&](const IpRange& range) { return range.contains(entry.gid); });
    addresses = {{entry.gid, subnet == addresses.end() ? 128 : subnet->prefix_bits()}};
  }
  std::erase_if(addresses, [](const IpRange& range) { return range.base().is_link_local(); });
  return addresses;
}

wire::PortAddresses addresses_of(const Port& port, const Options& options) {
  const std::vector<const GidEntry*> gids = allowed_gids(port, options);
  wire::PortAddresses found;
  const auto add = [&](const GidEntry& entry, std::optional<IpRange> ip) {
    found.push_back({port.name, port.layer, port.megabits_per_second, entry.gid, ip});
  };
  for (const GidEntry* entry : gids) {
    for (const IpRange& ip : routable_addresses(*entry, port)) {
      if (std::ranges::count(found, ip, &wire::PortAddress::ip) == 0) add(*entry, ip);
    }
  }
  stable_sort_by(
      found, [](const wire::PortAddress& each) { return !(each.ip && each.ip->base().is_ipv4()); });
  found.resize(std::min(found.size(), kMostForOnePort));
  if (found.empty() && !gids.empty()) add(*gids.front(), std::nullopt);
  return found;
}

}  // namespace

std::vector<IpRange> addresses_beside(const GidEntry& entry, const Port& port) {
  std::vector<IpRange> addresses;
  for (const verbs::Interface& interface : port.interfaces) {
    if (port.layer == wire::LinkLayer::ethernet && interface.name != entry.interface) continue;
    addresses.insert(addresses.end(), interface.addresses.begin(), interface.addresses.end());
  }
  return addresses;
}

std::uint8_t prefix_bits_of(const GidEntry& entry, const Port& port) {
  constexpr std::uint8_t kSubnetPrefixBits = 64;
  constexpr std::uint8_t kAllBits = 128;
  if (port.layer == wire::LinkLayer::infiniband) return kSubnetPrefixBits;
  const std::vector<IpRange> addresses = addresses_beside(entry, port);
  const auto own = std::ranges::find(addresses, entry.gid, &IpRange::base);
  return own == addresses.end() ? kAllBits : static_cast<std::uint8_t>(own->prefix_bits());
}

std::vector<const GidEntry*> allowed_gids(const Port& port, const Options& options) {
  const auto is_named = [&](const GidEntry& entry) {
    return std::ranges::count(options.devices, lowercase(entry.interface)) > 0;
  };
  const bool only_named = std::ranges::any_of(port.gids, [&](const GidEntry& entry) {
    return is_named(entry) && !entry.gid.is_link_local();
  });
  std::vector<const GidEntry*> allowed;
  for (const GidEntry& entry : port.gids) {
    if (options.gid_index ? entry.index == *options.gid_index : !only_named || is_named(entry)) {
      allowed.push_back(&entry);
    }
  }
  return allowed;
}

wire::PortAddresses port_addresses(const PortTable& table, const Options& options) {
  wire::PortAddresses all;
  for (const Port* port : usable_ports(table, options).value_or(Ports{})) {
    std::ranges::move(addresses_of(*port, options), std::back_inserter(all));
  }
  all.resize(std::min(all.size(), wire::kMostPortAddresses));
  return all;
}

}  // namespace sluice::verbs
