// How a port can be reached: its GIDs, and the IP addresses that go with them.
#pragma once

#include "verbs/port_table.hpp"
#include "wire/rails.hpp"

namespace sluice::verbs {

// On InfiniBand a GID stands for all the interfaces of its port.
std::vector<IpRange> addresses_beside(const GidEntry& entry, const Port& port);
// A GID whose subnet is unknown is alone in it.
std::uint8_t prefix_bits_of(const GidEntry& entry, const Port& port);
// Naming an interface means its GIDs, unless it has no address of its own and only carries VLANs.
std::vector<const GidEntry*> allowed_gids(const Port& port, const Options& options);

// Of the usable ports, in their order.
wire::PortAddresses port_addresses(const PortTable& table, const Options& options);

}  // namespace sluice::verbs
