// How a connector opens and closes side rails, and chooses where its main link goes next.
#include <algorithm>
#include <utility>

#include "session/rail_set.hpp"

namespace sluice::session {
namespace {

using namespace std::chrono_literals;

constexpr Duration kUpkeepPeriod = 250ms;
constexpr Duration kLongestIdleness = 10s;

}  // namespace

void RailSet::on_transfer(std::size_t bytes) {
  if (!planner_ || bytes < kLeastChunkBytes || tick_.running() || !session_.is_open()) return;
  traffic_at_ = runtime_.timers.now();
  adapters_.refresh_ports_soon();  // Ahead of the tick, which plans from it.
  runtime_.timers.start(tick_, {});
}

bool RailSet::try_all() {
  on_transfer(kLeastChunkBytes);
  if (main_ == nullptr) return false;
  std::vector<Route> untried =
      planner_.value().missing(pairs_in(SideRail::State::dialling), adapters_.port_addresses(),
                               most_rails(), runtime_.timers.now());
  std::erase_if(untried, [&](const Route& route) { return history_.contains(route.ports()); });
  const auto is_first_try = [&](const SideRail& side) {
    return side.state() < SideRail::State::serving && !history_.at(side.ports()).trouble();
  };
  return untried.empty() && std::ranges::none_of(sides_, is_first_try);
}

// The main one first, then the side rails that have got at least so far, the furthest first.
std::vector<PortPair> RailSet::pairs_in(SideRail::State least) const {
  using enum SideRail::State;
  std::vector<PortPair> pairs;
  if (main_ != nullptr) pairs.push_back(main_->first);
  for (const SideRail::State state : {serving, proving, dialling}) {
    for (const SideRail& side : sides_) {
      if (side.state() == state && state >= least) pairs.push_back(side.ports());
    }
  }
  return pairs;
}

std::size_t RailSet::most_rails() const {
  return std::min(adapters_.most_rails(), planner_.value().peers_most_rails());
}

std::optional<Route> RailSet::next_redial() {
  return planner_.value().next_redial(pairs_in(SideRail::State::serving),
                                      adapters_.port_addresses());
}

// The session goes on with the rails that it has if there is no memory to plan for others.
void RailSet::on_tick() {
  const Instant now = runtime_.timers.now();
  if (!session_.is_open()) return;
  if (traffic_has_stopped(now)) {
    for (SideRail& side : sides_) side.give_up({Errc::cancelled, "it is idle"});
    return;
  }
  runtime_.timers.start_on_beat(tick_, kUpkeepPeriod);
  if (main_ == nullptr || !session_.flows()) return;
  ask_for_ports_if_due(now);
  static_cast<void>(attempt([&] {
    close_needless();
    open_missing(now);
  }));
}

bool RailSet::traffic_has_stopped(Instant now) {
  BulkBytes bytes = session_.main_rail().bulk_bytes();
  for (const SideRail& side : sides_) bytes += side.rail().bulk_bytes();
  if (std::exchange(bytes_at_tick_, bytes) != bytes) traffic_at_ = now;
  return now - traffic_at_ >= kLongestIdleness;
}

void RailSet::ask_for_ports_if_due(Instant now) {
  const bool one_is_down = std::ranges::any_of(history_, [](const RailHistory::value_type& entry) {
    return entry.second.proved() && entry.second.trouble();
  });
  if (now - announced_at_ < (one_is_down ? 1s : 5s)) return;
  announcement_due_ = true;
  session_.wake();
}

void RailSet::open_missing(Instant now) {
  const std::vector<Route> routes = planner_.value().missing(
      pairs_in(SideRail::State::dialling), adapters_.port_addresses(), most_rails(), now);
  for (const Route& route : routes) {
    if (!has_room_for_side()) return;
    const PortPair ports = route.ports();
    ++identity_.rail;
    SideRail& side =
        sides_.emplace_back(*this, identity_, ports, health_of(ports).probes_to_pass(now));
    const Status begun = attempt([&] { listener_.redial({identity_, route}); });
    if (!begun) side.give_up(begun.error());
  }
}

// The main link may have moved to a side rail's ports, or a better pair may have come back.
void RailSet::close_needless() {
  const std::vector<PortPair> wanted =
      cover_ports(pairs_in(SideRail::State::serving), most_rails());
  for (SideRail& side : sides_) {
    const bool spare =
        side.state() == SideRail::State::serving && std::ranges::count(wanted, side.ports()) == 0;
    if (spare || side.ports() == main_->first) side.give_up({Errc::cancelled, "it adds no port"});
  }
}

}  // namespace sluice::session
