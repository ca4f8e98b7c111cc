#include "verbs/port.hpp"

#include <arpa/inet.h>
#include <dirent.h>
#include <net/if.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <utility>

namespace sluice::verbs {
namespace {

using wire::GidKind;

GidKind kind_of(const ibv_gid_entry& entry, const wire::Gid& gid) {
  if (entry.gid_type == IBV_GID_TYPE_IB) return GidKind::infiniband;
  if (entry.gid_type == IBV_GID_TYPE_ROCE_V1) return GidKind::roce_v1;
  if (gid.is_ipv4()) return GidKind::roce_v2_ipv4;
  return gid.is_link_local() ? GidKind::roce_v2_link_local : GidKind::roce_v2_ipv6;
}

// Tables are long and sparse, and each entry costs a system call: a long gap ends the search.
std::vector<GidEntry> query_gids(const Device& device, std::uint8_t port, int table_length) {
  constexpr int kLongestGap = 16;
  constexpr int kAddressable = UINT8_MAX + 1;
  std::vector<GidEntry> gids;
  for (int index = 0, gap = 0; index < std::min(table_length, kAddressable) && gap < kLongestGap;
       ++index) {
    ibv_gid_entry entry{};
    wire::Gid gid;
    if (ibv_query_gid_ex(device.context(), port, static_cast<unsigned>(index), &entry, 0) == 0) {
      std::ranges::copy(entry.gid.raw, gid.bytes.begin());
    }
    gap = gid == wire::Gid{} ? gap + 1 : 0;
    if (gap > 0) continue;
    gids.push_back(
        {static_cast<std::uint8_t>(index), kind_of(entry, gid), gid, entry.ndev_ifindex});
  }
  return gids;
}

// InfiniBand's GIDs name no interface, but IPoIB's stand beside the device in sysfs.
std::vector<std::string> ipoib_interfaces(const Port& port) {
  const std::string folder = port.sysfs_path + "/device/net/";
  const std::unique_ptr<DIR, int (*)(DIR*)> listing{opendir(folder.c_str()), closedir};
  std::vector<std::string> names;
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    unsigned from_zero = 0;
    if (std::ifstream{folder + entry->d_name + "/dev_port"} >> from_zero &&
        from_zero + 1 == port.number) {
      names.emplace_back(entry->d_name);
    }
  }
  return names;
}

bool fits(const Options& options, const Device& device, const Port& port) {
  if (options.ib_port.value_or(port.number) != port.number) return false;
  const auto is_named = [&](const std::string& name) { return lowercase(name) == options.device; };
  return options.device.empty() || is_named(device.name()) || is_named(port.name) ||
         std::ranges::any_of(port.interfaces(), is_named);
}

std::string describe(const Port& port) {
  std::vector<std::string> facts = port.interfaces();
  facts.emplace_back(port.active() ? "active" : "down");
  return text("{} ({})", port.name, list_text(facts));
}

std::string wishes(const Options& options) {
  std::string wished;
  if (!options.device.empty()) wished += text(" device={}", printable(options.device));
  if (options.ib_port) wished += text(" ib_port={}", *options.ib_port);
  return wished.empty() ? wished : " with" + wished;
}

Result<PortChoice> checked(const Options& options, PortChoice choice) {
  if (options.gid_index) {
    if (const auto gid = choice.port.gid_at(*options.gid_index); !gid) return forward_failure(gid);
  }
  return find_pkey(*choice.device, choice.port, options.pkey).map([&](std::uint16_t) {
    return std::move(choice);
  });
}

}  // namespace

std::string GidEntry::to_string() const {
  const char* version = kind == GidKind::roce_v1 ? "RoCE v1" : "RoCE v2";
  return text("{} ({}, {})", index, gid.to_string(),
              kind == GidKind::infiniband ? "InfiniBand" : version);
}

std::vector<std::string> Port::interfaces() const {
  if (layer == wire::LinkLayer::infiniband) return ipoib_interfaces(*this);
  std::vector<std::string> names;
  for (const GidEntry& entry : gids) {
    std::array<char, IF_NAMESIZE> found{};
    if (entry.interface_index == 0 ||
        if_indextoname(entry.interface_index, found.data()) == nullptr) {
      continue;
    }
    if (std::ranges::count(names, found.data()) == 0) names.emplace_back(found.data());
  }
  return names;
}

Result<GidEntry> Port::gid_at(std::uint8_t index) const {
  std::vector<std::string> choices;
  for (const GidEntry& entry : gids) {
    if (entry.index == index) return entry;
    choices.push_back(entry.to_string());
  }
  return failure(Errc::address_unavailable, "{} has no GID at gid_index={}; it has {}", name, index,
                 list_text(choices));
}

Result<Port> query_port(const Device& device, std::uint8_t number) {
  Port port;
  port.name = text("{}:{}", device.name(), number);
  ibv_port_attr attributes{};
  if (const int code = ibv_query_port(device.context(), number, &attributes); code != 0) {
    return system_failure(code, "cannot query " + port.name);
  }
  const bool ethernet = attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
  port.number = number;
  port.state = attributes.state;
  port.layer = ethernet ? wire::LinkLayer::ethernet : wire::LinkLayer::infiniband;
  port.lid = attributes.lid;
  port.mtu_bytes = static_cast<std::uint16_t>(128U << attributes.active_mtu);
  port.largest_message_bytes = attributes.max_msg_sz;
  port.needs_global_route = ethernet || (attributes.flags & IBV_QPF_GRH_REQUIRED) != 0;
  port.gids = query_gids(device, number, attributes.gid_tbl_len);
  port.pkey_count = attributes.pkey_tbl_len;
  port.sysfs_path = device.context()->device->ibdev_path;
  return port;
}

Result<std::uint16_t> find_pkey(const Device& device, const Port& port,
                                std::optional<std::uint16_t> wanted) {
  if (!wanted) return 0;
  constexpr unsigned kPartition = 0x7fff;  // The top bit only says "full member".
  std::optional<std::uint16_t> found;
  std::vector<std::string> choices;
  for (std::uint16_t index = 0; index < port.pkey_count; ++index) {
    __be16 stored = 0;
    if (ibv_query_pkey(device.context(), port.number, index, &stored) != 0) continue;
    const unsigned pkey = ntohs(stored);
    if ((pkey & kPartition) == 0) continue;
    if (pkey == *wanted) return index;
    if ((pkey & kPartition) == (*wanted & kPartition)) found = index;
    choices.push_back(text("{:#06x}", pkey));
  }
  if (found) return *found;
  return failure(Errc::address_unavailable, "{} is in no partition with pkey={:#06x}; it has {}",
                 port.name, *wanted, list_text(choices));
}

Result<PortChoice> choose_port(const Options& options, Log& log) {
  const auto names = Device::names();
  if (!names) return forward_failure(names);

  std::vector<std::string> seen;
  std::optional<PortChoice> last_resort;  // iWARP connects only through rdma_cm.
  for (const std::string& name : *names) {
    const auto device = Device::open(name, log);
    if (!device) {
      if (device.error().code == Errc::no_descriptors) return forward_failure(device);
      seen.push_back(device.error().message);
      continue;
    }
    for (unsigned number = 1; number <= (*device)->limits().phys_port_cnt; ++number) {
      const auto port = query_port(**device, static_cast<std::uint8_t>(number));
      if (port && port->active() && fits(options, **device, *port)) {
        if (!(*device)->is_iwarp()) return checked(options, {*device, *port});
        if (!last_resort) last_resort = {*device, *port};
      }
      seen.push_back(port ? describe(*port) : port.error().message);
    }
  }
  if (last_resort) return checked(options, std::move(*last_resort));
  return failure(Errc::no_device, "there is no active RDMA port{}; found: {}", wishes(options),
                 list_text(seen));
}

}  // namespace sluice::verbs
