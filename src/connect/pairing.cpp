#include "connect/pairing.hpp"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "verbs/port_addresses.hpp"

namespace sluice::connect {
namespace {

using verbs::GidEntry;
using verbs::Port;
using wire::Affinity;
using wire::Candidate;
using wire::GidKind;

Affinity affinity_of(const GidEntry& entry, const Port& port, const IpAddress& local) {
  if (entry.gid == local) return Affinity::address;
  const std::vector<IpRange> addresses = addresses_beside(entry, port);
  if (std::ranges::count(addresses, local, &IpRange::base) > 0) return Affinity::interface;
  const auto holds_local = [&](const IpRange& range) { return range.contains(local); };
  return !local.is_link_local() && std::ranges::any_of(addresses, holds_local) ? Affinity::subnet
                                                                               : Affinity::none;
}

// Link-local prefixes are the same on every network, and so prove nothing. InfiniBand's default
// subnet prefix is one.
bool in_subnet(const wire::Gid& gid, unsigned prefix_bits, const wire::Gid& other) {
  return !gid.is_link_local() && IpRange{gid, prefix_bits}.contains(other);
}

// Less is better: RoCE v2 before v1, and what can be routed before what cannot.
auto rank_of_kind(const Candidate& candidate) {
  return std::tuple{candidate.kind >= GidKind::roce_v1, candidate.gid.is_link_local(),
                    candidate.kind};
}

// Less is better.
auto rank_of_pair(const Candidate& one, const Candidate& other) {
  const auto addressed = [](const Candidate& end) { return end.affinity != Affinity::none; };
  const auto first_choice = [&](const Candidate& end) { return addressed(end) || end.port == 0; };
  const bool neighbours = in_subnet(one.gid, one.prefix_bits, other.gid) ||
                          in_subnet(other.gid, other.prefix_bits, one.gid);
  const std::array rules{addressed(one) && addressed(other),
                         neighbours && (first_choice(one) || first_choice(other)),
                         one.port == 0 && other.port == 0, neighbours};
  // RoCE v1 is one kind for all addresses, but the kernel resolves each only from its like.
  const bool alike = one.gid.is_ipv4() == other.gid.is_ipv4() &&
                     one.gid.is_link_local() == other.gid.is_link_local();
  return std::tuple{!alike,
                    std::ranges::find(rules, true) - rules.begin(),
                    static_cast<int>(one.affinity) + static_cast<int>(other.affinity),
                    one.port + other.port,
                    !neighbours,
                    std::max(rank_of_kind(one), rank_of_kind(other)),
                    -static_cast<int>(common_prefix_bits(one.gid, other.gid))};
}

}  // namespace

std::vector<OwnCandidate> candidates_of(const verbs::Ports& ports, const Options& options,
                                        const IpAddress& local) {
  std::vector<OwnCandidate> all;
  for (std::size_t place = 0; place < std::min<std::size_t>(ports.size(), UINT8_MAX); ++place) {
    const Port& port = *ports[place];
    for (const GidEntry* entry : allowed_gids(port, options)) {
      all.push_back({{static_cast<std::uint8_t>(place), port.layer, entry->kind,
                      affinity_of(*entry, port, local), prefix_bits_of(*entry, port),
                      port.needs_grh, entry->gid},
                     &port,
                     entry});
    }
  }
  std::ranges::sort(all, {}, [](const OwnCandidate& each) {
    return std::tuple{each.affinity, rank_of_kind(each), each.port, each.entry->index};
  });

  std::vector<OwnCandidate> firsts;
  std::vector<OwnCandidate> others;
  for (const OwnCandidate& each : all) {
    const bool repeats = std::ranges::any_of(firsts, [&](const Candidate& first) {
      return first.port == each.port && first.kind == each.kind;
    });
    (repeats ? others : firsts).push_back(each);
  }
  firsts.insert(firsts.end(), others.begin(), others.end());
  firsts.resize(std::min(firsts.size(), wire::kMostCandidates));
  return firsts;
}

const Port& closest_port(const verbs::Ports& ports, std::span<const OwnCandidate> candidates) {
  return candidates.front().affinity == Affinity::none ? *ports.front() : *candidates.front().on;
}

std::optional<wire::Pairing> best_pairing(std::span<const Candidate> connector,
                                          std::span<const Candidate> acceptor,
                                          const PortWish& wish) {
  std::vector<wire::Pairing> possible;
  for (std::size_t i = 0; i < connector.size(); ++i) {
    for (std::size_t j = 0; j < acceptor.size(); ++j) {
      const bool wished = wish.connector.value_or(connector[i].port) == connector[i].port &&
                          wish.acceptor.value_or(acceptor[j].port) == acceptor[j].port;
      if (wished && connector[i].layer == acceptor[j].layer &&
          connector[i].kind == acceptor[j].kind) {
        possible.push_back({static_cast<std::uint8_t>(i), static_cast<std::uint8_t>(j)});
      }
    }
  }
  if (possible.empty()) return std::nullopt;
  return std::ranges::min(possible, {}, [&](wire::Pairing pairing) {
    return rank_of_pair(connector[pairing.connector], acceptor[pairing.acceptor]);
  });
}

std::vector<const GidEntry*> best_of_each_kind(const Port& port, const Options& options,
                                               const IpAddress& local) {
  std::vector<const GidEntry*> best;
  for (const GidEntry& entry : port.gids) {
    if (options.gid_index.value_or(entry.index) == entry.index) best.push_back(&entry);
  }
  std::ranges::sort(best, {}, [&](const GidEntry* entry) {
    return std::tuple{entry->kind, entry->gid != local, entry->index};
  });
  best.erase(std::ranges::unique(best, {}, &GidEntry::kind).begin(), best.end());
  return best;
}

std::optional<GidPair> first_common_kind(const Port& port, const Options& options,
                                         const IpAddress& local, const wire::Offer& theirs) {
  for (const GidEntry* ours : best_of_each_kind(port, options, local)) {
    const auto other = std::ranges::find(theirs.gids, ours->kind, &wire::OfferedGid::kind);
    if (other != theirs.gids.end()) return GidPair{ours, other->gid};
  }
  return std::nullopt;
}

const Port& port_facing(const wire::Offer& theirs, const verbs::Ports& ports,
                        const Options& options, const IpAddress& local) {
  return *std::ranges::min(ports, {}, [&](const Port* port) {
    const auto gids = first_common_kind(*port, options, local, theirs);
    const bool neighbours =
        gids && in_subnet(gids->ours->gid, prefix_bits_of(*gids->ours, *port), gids->theirs);
    // A table holds its ports in the order in which that release tries them.
    return std::tuple{port->layer != theirs.layer, !gids, !neighbours, port};
  });
}

}  // namespace sluice::connect
