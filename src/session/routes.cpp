#include "session/routes.hpp"

#include <algorithm>
#include <set>
#include <tuple>

namespace sluice::session {
namespace {

using wire::PortAddress;

bool are_neighbours(const PortAddress& one, const PortAddress& other) {
  return one.ip && other.ip &&
         (one.ip->contains(other.ip->base()) || other.ip->contains(one.ip->base()));
}

bool may_reach(const PortAddress& one, const PortAddress& other, bool routed,
               Addressing addressing) {
  constexpr unsigned kSubnetPrefixBits = 64;
  if (are_neighbours(one, other)) return true;
  if (addressing == Addressing::by_gid && one.layer == wire::LinkLayer::infiniband) {
    return common_prefix_bits(one.gid, other.gid) >= kSubnetPrefixBits;
  }
  if (!one.ip || !other.ip)
    return routed && addressing == Addressing::by_gid && !one.ip && !other.ip;
  return routed && one.ip->base().is_ipv4() == other.ip->base().is_ipv4();
}

// Among the admitted ports. A port's addresses stand together.
std::vector<std::pair<int, const PortAddress*>> with_places(const wire::PortAddresses& all,
                                                            const Yardstick& yardstick) {
  std::vector<std::pair<int, const PortAddress*>> placed;
  int place = 0;
  for (const PortAddress& each : all) {
    if (!yardstick.admits(each)) continue;
    if (!placed.empty() && placed.back().second->port != each.port) ++place;
    placed.emplace_back(place, &each);
  }
  return placed;
}

}  // namespace

bool Route::is_within_subnet() const { return to && are_neighbours(from, *to); }

std::optional<IpAddress> Route::source_toward(const IpAddress& called) const {
  if (!from.ip || !to || !to->ip || to->ip->base() != called) return std::nullopt;
  return from.ip->base();
}

std::optional<Yardstick> Yardstick::of(const PortPair& first, const wire::PortAddresses& ours,
                                       const wire::PortAddresses& theirs) {
  std::optional<Yardstick> found;
  for (const PortAddress& own : ours) {
    for (const PortAddress& far : theirs) {
      if (own.port != first.ours || far.port != first.theirs) continue;
      found = {own.layer, std::min(own.megabits_per_second, far.megabits_per_second),
               (!found || found->routed) && !are_neighbours(own, far)};
    }
  }
  return found;
}

bool Yardstick::admits(const PortAddress& port) const {
  return port.layer == layer &&
         (port.megabits_per_second == 0 || port.megabits_per_second >= megabits_per_second / 4);
}

std::vector<Route> possible_routes(const wire::PortAddresses& ours,
                                   const wire::PortAddresses& theirs, const Yardstick& yardstick,
                                   Addressing addressing) {
  using Rank = std::tuple<bool, int, const PortAddress*, const PortAddress*>;
  std::vector<Rank> ranked;
  const auto far_ends = with_places(theirs, yardstick);
  for (const auto& [own_place, own] : with_places(ours, yardstick)) {
    for (const auto& [far_place, far] : far_ends) {
      if (!may_reach(*own, *far, yardstick.routed, addressing)) continue;
      ranked.emplace_back(!are_neighbours(*own, *far), std::abs(own_place - far_place), own, far);
    }
  }
  std::ranges::sort(ranked);

  std::vector<Route> routes;
  std::set<PortPair> seen;
  for (const auto& [apart, distance, own, far] : ranked) {
    if (seen.insert({own->port, far->port}).second) routes.push_back({*own, *far});
  }
  return routes;
}

std::vector<PortPair> cover_ports(const std::vector<PortPair>& pairs, std::size_t most) {
  std::vector<PortPair> chosen;
  for (const int wanted_free : {2, 1}) {
    for (const PortPair& pair : pairs) {
      const int free = (std::ranges::count(chosen, pair.ours, &PortPair::ours) == 0 ? 1 : 0) +
                       (std::ranges::count(chosen, pair.theirs, &PortPair::theirs) == 0 ? 1 : 0);
      if (free >= wanted_free && chosen.size() < most) chosen.push_back(pair);
    }
  }
  return chosen;
}

}  // namespace sluice::session
