#include "verbs/port_table.hpp"

#include <net/if.h>

#include <algorithm>
#include <utility>

namespace sluice::verbs {
namespace {

bool has_number(const Port& port, const Options& options) {
  return options.ib_port.value_or(port.number) == port.number;
}

bool answers_to(const Port& port, const std::string& wanted) {
  const auto is_it = [&](const std::string& name) { return lowercase(name) == wanted; };
  return is_it(port.device) || is_it(port.name) ||
         std::ranges::any_of(port.interfaces, is_it, &Interface::name);
}

bool has_name(const Port& port, const Options& options) {
  const auto fits = [&](const std::string& name) { return answers_to(port, name); };
  return options.devices.empty() || std::ranges::any_of(options.devices, fits);
}

Status check_tables(const Port& port, const Options& options) {
  if (options.gid_index) {
    if (const auto gid = port.gid_at(*options.gid_index); !gid) return forward_failure(gid);
  }
  if (port.gids.empty()) return failure(Errc::address_unavailable, "{} has no GID", port.name);
  return port.pkey_index(options.pkey).map([](std::uint16_t) {});
}

Failure no_active_port(const PortTable& table, const Options& options) {
  std::string wishes;
  if (!options.devices.empty()) wishes += text(" device={}", printable(list_text(options.devices)));
  if (options.ib_port) wishes += text(" ib_port={}", *options.ib_port);
  std::vector<std::string> found;
  for (const Port& port : table.ports) {
    std::vector<std::string> facts = port.interface_names();
    facts.emplace_back(port.active() ? "active" : "down");
    found.push_back(text("{} ({})", port.name, list_text(facts)));
  }
  found.insert(found.end(), table.faults.begin(), table.faults.end());
  return failure(Errc::network_down, "there is no active RDMA port{}{}; found: {}",
                 wishes.empty() ? "" : " with", wishes, list_text(found));
}

}  // namespace

bool PortTable::has_inactive_port() const { return !std::ranges::all_of(ports, &Port::active); }

Result<PortTable> read_port_table(const Options& options, const DeviceOpener& open) {
  const auto names = Device::names();
  if (!names) return forward_failure(names);
  // Addresses are only a hint, and a sandbox may hide them.
  auto interfaces = query_interfaces();
  if (!interfaces && interfaces.error().code == Errc::no_descriptors)
    return forward_failure(interfaces);
  if (!interfaces) interfaces.emplace();

  PortTable table;
  for (const std::string& name : *names) {
    const auto device = open(name);
    auto ports = device.and_then([&](auto& opened) { return query_ports(*opened, *interfaces); });
    if (!ports) {
      if (ports.error().code == Errc::no_descriptors) return forward_failure(ports);
      table.faults.push_back(ports.error().message);
      continue;
    }
    for (Port& port : *ports) {
      if (options.pkey) port.pkeys = query_pkeys(**device, port);
      table.ports.push_back(std::move(port));
    }
  }
  return table;
}

Result<Ports> usable_ports(const PortTable& table, const Options& options) {
  Ports usable;
  Status first_flaw;
  for (const Port* port : allowed_ports(table, options)) {
    if (!port->active()) continue;
    if (Status checked = check_tables(*port, options)) {
      usable.push_back(port);
    } else if (first_flaw) {
      first_flaw = std::move(checked);
    }
  }
  if (usable.empty()) {
    return first_flaw ? no_active_port(table, options) : forward_failure(first_flaw);
  }
  // iWARP connects only through rdma_cm, so it is the last resort.
  if (!std::ranges::all_of(usable, &Port::iwarp)) std::erase_if(usable, std::mem_fn(&Port::iwarp));
  // The stock method looks only at port 1 of each device, unless ib_port names another.
  std::ranges::sort(usable, {},
                    [](const Port* port) { return std::pair{port->number != 1, port}; });
  return usable;
}

Ports allowed_ports(const PortTable& table, const Options& options) {
  Ports allowed;
  for (const Port& port : table.ports) {
    if (has_name(port, options) && has_number(port, options)) allowed.push_back(&port);
  }
  return allowed;
}

std::vector<std::string> unknown_devices(const PortTable& table, const Options& options) {
  std::vector<std::string> unknown = options.devices;
  std::erase_if(unknown, [&](const std::string& name) {
    return std::ranges::any_of(table.ports,
                               [&](const Port& port) { return answers_to(port, name); });
  });
  return unknown;
}

const Port* awaited_port(const PortTable& table, const Options& options) {
  // A VLAN has no GID while it is down, so nothing says which port it belongs to.
  const bool unplaced_interface = std::ranges::any_of(
      unknown_devices(table, options),
      [](const std::string& name) { return if_nametoindex(name.c_str()) != 0; });
  for (const Port& port : table.ports) {
    if (!port.active() && has_number(port, options) &&
        (unplaced_interface || has_name(port, options))) {
      return &port;
    }
  }
  return nullptr;
}

}  // namespace sluice::verbs
