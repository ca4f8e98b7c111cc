#include "session/rail_planner.hpp"

#include <algorithm>
#include <utility>

#include "base/stable_sort.hpp"

namespace sluice::session {
namespace {

using wire::PortAddress;

bool has(const std::vector<PortPair>& pairs, const PortPair& wanted) {
  return std::ranges::find(pairs, wanted) != pairs.end();
}

}  // namespace

RailPlanner::RailPlanner(const Connection& first, const wire::PortAddresses& ours,
                         const RailHistory& history)
    : history_{history},
      addressing_{first.addressing},
      home_{first.remote.address},
      noise_{wire::name_of(first.identity)},
      main_{first.port.name, ""} {
  if (const auto own = std::ranges::find(ours, main_.ours, &PortAddress::port); own != ours.end()) {
    yardstick_ = {own->layer, own->megabits_per_second};
  }
}

void RailPlanner::on_announced(const PortPair& main, const wire::Announcement& announcement,
                               const wire::PortAddresses& ours) {
  main_ = main;
  active_ = announcement.addresses;
  peers_most_rails_ = std::max(announcement.most_rails, 1U);
  if (known_.empty()) yardstick_ = Yardstick::of(main, ours, active_).value_or(yardstick_);

  wire::PortAddresses known = active_;
  for (const PortAddress& earlier : known_) {
    const bool gone = std::ranges::count(active_, earlier.port, &PortAddress::port) == 0;
    if (gone && known.size() < wire::kMostPortAddresses) known.push_back(earlier);
  }
  known_ = std::move(known);
}

const RailHealth& RailPlanner::health_of(const PortPair& ports) const {
  static const RailHealth kUntried{};
  const auto found = history_.find(ports);
  return found == history_.end() ? kUntried : found->second;
}

std::vector<Route> RailPlanner::routes(const wire::PortAddresses& ours,
                                       const wire::PortAddresses& theirs) const {
  std::vector<Route> all = possible_routes(ours, theirs, yardstick_, addressing_);
  stable_sort_by(all, [&](const Route& each) { return !health_of(each.ports()).proved(); });
  return all;
}

// A first address on a rail fails with that rail. One on a network of its own is the surer way to
// the peer's listener, unless that network is what has failed. And on InfiniBand two ports can
// reach each other where no IP route leads.
Route RailPlanner::addressed(Route route, unsigned failures) const {
  const auto is_home = [&](const PortAddress& each) { return each.ip && each.ip->base() == home_; };
  const bool is_surer =
      std::ranges::any_of(known_, is_home) && (route.is_within_subnet() || yardstick_.routed);
  route.calls_far_port = route.to && route.to->ip &&
                         (addressing_ == Addressing::by_ip || is_surer || failures % 2 == 1);
  return route;
}

std::vector<Route> RailPlanner::missing(const std::vector<PortPair>& taken,
                                        const wire::PortAddresses& ours, std::size_t most,
                                        Instant now) const {
  std::vector<Route> open = routes(ours, active_);
  std::erase_if(open, [&](const Route& route) {
    return has(taken, route.ports()) ||
           !health_of(route.ports()).may_try(!route.is_within_subnet(), noise_, now);
  });
  std::vector<PortPair> pairs = taken;
  for (const Route& route : open) pairs.push_back(route.ports());
  const std::vector<PortPair> wanted = cover_ports(pairs, most);
  std::erase_if(open, [&](const Route& route) { return !has(wanted, route.ports()); });
  for (Route& route : open) route = addressed(route, health_of(route.ports()).failures());
  return open;
}

std::vector<Route> RailPlanner::detours(const std::vector<PortPair>& serving,
                                        const wire::PortAddresses& ours) const {
  std::vector<Route> all = routes(ours, known_);
  for (const PortAddress& own : ours) {
    const bool listed = !all.empty() && all.back().from.port == own.port;
    if (known_.empty() && yardstick_.admits(own) && !listed) all.push_back({own, std::nullopt});
  }
  std::erase_if(all, [&](const Route& route) { return route.ports() == main_; });
  // One that shares a port with the link that failed may share its fault.
  stable_sort_by(all, [&](const Route& route) {
    const PortPair ports = route.ports();
    return std::pair{!has(serving, ports),
                     ports.ours == main_.ours || ports.theirs == main_.theirs};
  });
  return all;
}

// One for each port, and one of the many that cross them, so that a round stays short.
std::vector<std::optional<Route>> RailPlanner::round_of(const std::vector<Route>& detours) const {
  std::vector<PortPair> pairs{main_};
  for (const Route& route : detours) pairs.push_back(route.ports());
  const std::vector<PortPair> straight = cover_ports(pairs, pairs.size());
  std::vector<std::optional<Route>> ways;
  std::vector<const Route*> crossing;
  for (const Route& route : detours) {
    if (has(straight, route.ports())) {
      ways.emplace_back(addressed(route, rounds_));
    } else {
      crossing.push_back(&route);
    }
  }
  if (const auto count = static_cast<unsigned>(crossing.size()); count > 0)
    ways.emplace_back(addressed(*crossing[rounds_ % count], rounds_ / count));
  if (last_good_) ways.emplace_back();
  return ways;
}

std::optional<Route> RailPlanner::next_redial(const std::vector<PortPair>& serving,
                                              const wire::PortAddresses& ours) {
  last_tried_ = last_good_;
  if (!std::exchange(elsewhere_next_, !elsewhere_next_)) return last_tried_;
  const std::vector<std::optional<Route>> ways = round_of(detours(serving, ours));
  if (ways.empty()) return last_tried_;
  last_tried_ = ways[tried_in_round_ % ways.size()];
  if (++tried_in_round_ >= ways.size()) {
    tried_in_round_ = 0;
    ++rounds_;
  }
  return last_tried_;
}

void RailPlanner::on_resumed() {
  last_good_ = last_tried_;
  if (last_good_) main_ = last_good_->ports();
  tried_in_round_ = rounds_ = 0;
}

std::vector<IpAddress> RailPlanner::proved_addresses() const {
  std::vector<IpAddress> addresses;
  for (const auto& [ports, health] : history_) {
    const auto far = std::ranges::find(known_, ports.theirs, &PortAddress::port);
    if (!health.proved() || far == known_.end() || !far->ip) continue;
    const IpAddress& address = far->ip->base();
    if (address != home_ && std::ranges::count(addresses, address) == 0)
      addresses.push_back(address);
  }
  return addresses;
}

}  // namespace sluice::session
