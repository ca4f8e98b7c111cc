// All of this host's ports at one moment, and which of them the options allow.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/options.hpp"
#include "verbs/port.hpp"

namespace sluice::verbs {

struct PortTable {
  std::vector<Port> ports;          // Device by device, as libibverbs lists them.
  std::vector<std::string> faults;  // Why some devices are missing.

  [[nodiscard]] bool has_inactive_port() const;
};

using DeviceOpener = std::function<Result<std::shared_ptr<Device>>(const std::string& name)>;

// Partition keys are read only if the options name one.
Result<PortTable> read_port_table(const Options& options, const DeviceOpener& open);

// They point into a table.
using Ports = std::vector<const Port*>;

// The ports that ib:// can use now, beginning with the one that the stock method would take. There
// is at least one: the errors list what there is instead.
Result<Ports> usable_ports(const PortTable& table, const Options& options);

// Those that the options name, whatever their state.
Ports allowed_ports(const PortTable& table, const Options& options);
// The names in the device option that fit no port.
std::vector<std::string> unknown_devices(const PortTable& table, const Options& options);

// The first port that is down, and may be usable once it is up. Null if there is none.
const Port* awaited_port(const PortTable& table, const Options& options);

}  // namespace sluice::verbs
