// Which ports of two hosts could form rails. Pure functions of what each has announced.
#pragma once

#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "session/connection.hpp"
#include "wire/rails.hpp"

namespace sluice::session {

struct PortPair {
  std::string ours;
  std::string theirs;

  auto operator<=>(const PortPair&) const = default;
};

// Where a dial is to make its link.
struct Route {
  wire::PortAddress from;
  std::optional<wire::PortAddress> to;  // Whichever suits, if the peer's ports are not known.
  // Call the far port's own IP address, and not the one at which the peer was first reached.
  bool calls_far_port = false;

  [[nodiscard]] PortPair ports() const { return {from.port, to ? to->port : ""}; }
  [[nodiscard]] bool is_within_subnet() const;
  // Our port's address, if `called` is the far port's. Otherwise the kernel's routes know better.
  [[nodiscard]] std::optional<IpAddress> source_toward(const IpAddress& called) const;
};

// A request for a further link.
struct Redial {
  wire::Identity identity;
  std::optional<Route> route{};  // Without one, the address decides as it did at first.
  bool has_alternatives = false;
  bool hurries = false;  // See kHurriedPatience.
};

// What further rails are held to: the first one.
struct Yardstick {
  wire::LinkLayer layer{};
  std::uint32_t megabits_per_second = 0;
  bool routed = false;  // Its ends are in no one subnet, so others need not be.

  // Nothing unless both ports are listed.
  static std::optional<Yardstick> of(const PortPair& first, const wire::PortAddresses& ours,
                                     const wire::PortAddresses& theirs);
  // Of the same link layer, and at least a quarter as fast.
  [[nodiscard]] bool admits(const wire::PortAddress& port) const;
};

// One for each pair of ports that may reach each other. Best are those in one subnet, and then
// those whose ports stand at like places in their lists, since hosts tend to be cabled alike.
std::vector<Route> possible_routes(const wire::PortAddresses& ours,
                                   const wire::PortAddresses& theirs, const Yardstick& yardstick,
                                   Addressing addressing);

// Of `pairs`, in their order: as many as share no port, and then others for the ports left over.
std::vector<PortPair> cover_ports(const std::vector<PortPair>& pairs, std::size_t most);

}  // namespace sluice::session
