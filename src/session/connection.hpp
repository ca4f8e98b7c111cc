#pragma once

#include <memory>

#include "base/ip_address.hpp"
#include "link/link.hpp"
#include "wire/handshake.hpp"

namespace sluice::session {

// How a scheme finds the other end's port.
enum class Addressing : std::uint8_t { by_gid, by_ip };

// A link whose queue pair is connected to a ready peer.
struct Connection {
  std::unique_ptr<link::Link> link;
  wire::Dialect dialect;
  link::PortFacts port;
  IpEndpoint remote;
  wire::Identity identity{};  // If the dialect resumes.
  Addressing addressing = Addressing::by_gid;
  // The far port's own address, if that would not take the call and the first address did.
  std::optional<IpEndpoint> turned_away_at{};
  std::optional<Fingerprint> key{};  // That both ends have proved.
};

}  // namespace sluice::session
