// What a port looks like now, and which one the options mean.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/options.hpp"
#include "verbs/device.hpp"
#include "wire/handshake.hpp"

namespace sluice::verbs {

struct GidEntry {
  std::uint8_t index;
  wire::GidKind kind;
  wire::Gid gid;
  unsigned interface_index;

  [[nodiscard]] std::string to_string() const;
};

struct Port {
  std::string name;  // "mlx5_0:1"
  std::uint8_t number = 0;
  ibv_port_state state{};
  wire::LinkLayer layer{};
  std::uint16_t lid = 0;
  std::uint16_t mtu_bytes = 0;
  std::uint32_t largest_message_bytes = 0;
  bool needs_global_route = false;
  std::vector<GidEntry> gids;
  std::uint16_t pkey_count = 0;
  std::string sysfs_path;  // Of its device.

  [[nodiscard]] bool active() const { return state == IBV_PORT_ACTIVE; }
  [[nodiscard]] std::vector<std::string> interfaces() const;
  [[nodiscard]] Result<GidEntry> gid_at(std::uint8_t index) const;
};

Result<Port> query_port(const Device& device, std::uint8_t number);

// The index on this port of the partition key with that value, or 0 if none is asked for.
Result<std::uint16_t> find_pkey(const Device& device, const Port& port,
                                std::optional<std::uint16_t> wanted);

struct PortChoice {
  std::shared_ptr<Device> device;
  Port port;
};

// The first active port that fits the options. Its errors list the choices.
Result<PortChoice> choose_port(const Options& options, Log& log);

}  // namespace sluice::verbs
