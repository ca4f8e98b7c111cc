// Which port and GID an ib:// connection uses: pure functions of what each end has.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "verbs/port_table.hpp"

namespace sluice::connect {

// One of this end's candidates, with what the peer is not told. It points into a table of ports.
struct OwnCandidate : wire::Candidate {
  const verbs::Port* on;
  const verbs::GidEntry* entry;
};

struct GidPair {
  const verbs::GidEntry* ours = nullptr;
  wire::Gid theirs;
  bool peer_needs_grh = false;
};

// The GIDs of `ports` that the options allow, for a connection whose address at this end is
// `local`. The closest to that address is first. If there are too many to offer, each port keeps
// its best of each kind.
std::vector<OwnCandidate> candidates_of(const verbs::Ports& ports, const Options& options,
                                        const IpAddress& local);

// The port that the address points to, or else stock's.
const verbs::Port& closest_port(const verbs::Ports& ports,
                                std::span<const OwnCandidate> candidates);

// The ports that a pair must be on, as each end numbers its own.
struct PortWish {
  std::optional<std::uint8_t> connector{};
  std::optional<std::uint8_t> acceptor{};
};

// The best pair, of one link layer and one kind of GID. In this order:
//   1. both ends follow their addresses;
//   2. one end follows its address or takes stock's port, and the other is in that GID's subnet;
//   3. both take stock's ports;
//   4. any two in one subnet; and then any two.
std::optional<wire::Pairing> best_pairing(std::span<const wire::Candidate> connector,
                                          std::span<const wire::Candidate> acceptor,
                                          const PortWish& wish = {});

// Release 0.1.0 offers one GID of each kind, on a port that it has settled on by itself. The rest
// is how to meet such a peer.

// What that release would offer here, best first.
std::vector<const verbs::GidEntry*> best_of_each_kind(const verbs::Port& port,
                                                      const Options& options,
                                                      const IpAddress& local);

// The GIDs that it comes to, if any.
std::optional<GidPair> first_common_kind(const verbs::Port& port, const Options& options,
                                         const IpAddress& local, const wire::Offer& theirs);

// A port in the subnet of its GID; or else the first active one that fits, as it would take.
const verbs::Port& port_facing(const wire::Offer& theirs, const verbs::Ports& ports,
                               const Options& options, const IpAddress& local);

}  // namespace sluice::connect
