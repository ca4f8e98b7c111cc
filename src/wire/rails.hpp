// The messages by which two ends find their rails, and prove them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "wire/handshake.hpp"
#include "wire/message.hpp"

namespace sluice::wire {

// One way to reach a port. A port has one for each of its IP addresses, or else one with none.
struct PortAddress {
  std::string port;  // "mlx5_0:1"
  LinkLayer layer{};
  std::uint32_t megabits_per_second = 0;  // 0 if unknown.
  Gid gid;
  std::optional<IpRange> ip;  // The address is its base.

  bool operator==(const PortAddress&) const = default;
};
using PortAddresses = std::vector<PortAddress>;
constexpr std::size_t kMostPortAddresses = 64;

// A connector sends one with no addresses, and the acceptor answers each with its own.
struct Announcement {
  std::string port;  // Of the link that carries it.
  std::uint32_t most_rails = 1;
  PortAddresses addresses;

  bool operator==(const Announcement&) const = default;
};

// A connector sends these on a new side link, and the acceptor answers each in kind.
struct Greeting {
  std::uint64_t name = 0;  // See name_of().
  std::uint32_t left = 0;  // How many more are to come. The last puts the link in service.
  std::string port;

  bool operator==(const Greeting&) const = default;
};

// Names a link without giving its session's secret away.
std::uint64_t name_of(const Identity& identity);

std::size_t size_of(const Announcement& announcement);
// It fills a packet of the largest MTU, so that a path which drops those fails its proof.
constexpr std::size_t kHailBytes = 4096;
void encode(Space space, const Announcement& announcement);
void encode(Space space, const Greeting& greeting);
Result<Announcement> decode(const Ports& ports);
Result<Greeting> decode(const Hail& hail);

}  // namespace sluice::wire
