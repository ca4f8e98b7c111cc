// What both ends do with their rails. The connector's upkeep of them is in rail_upkeep.cpp.
#include "session/rail_set.hpp"

#include <algorithm>
#include <array>
#include <boost/container/static_vector.hpp>
#include <utility>

namespace sluice::session {
namespace {

using Cause = wire::Lost::Cause;

// A change with no event takes two periods: one to ask for a reading, and one to see it.
constexpr Duration kPortWatchPeriod = std::chrono::seconds{5};

Cause cause_of(const Error& error) {
  if (is_by_choice(error)) return Cause::choice;
  return is_path_fault(error) ? Cause::path : Cause::other;
}

Error error_of(Cause cause) {
  if (cause == Cause::choice) return {Errc::cancelled, "the peer has closed its end"};
  return {cause == Cause::path ? Errc::unreachable : Errc::reset, "the peer has lost its end"};
}

}  // namespace

const char* name_of(RailReport::State state) {
  constexpr std::array kNames{"main", "serving", "probing", "down", "idle"};
  return kNames.at(static_cast<std::size_t>(state));
}

RailSet::RailSet(Session& session, Listener& listener, const Commons& commons,
                 const Connection& first, Role role)
    : session_{session},
      listener_{listener},
      runtime_{commons.runtime},
      adapters_{commons.adapters},
      identity_{first.identity},
      announcement_due_{role == Role::connector} {
  if (role == Role::connector) {
    planner_.emplace(first, adapters_.port_addresses(), history_);
  } else {
    runtime_.timers.start_on_beat(port_watch_, kPortWatchPeriod);
  }
}

// A connector with only small requests does not ask again, but must know where else to call.
void RailSet::watch_ports() {
  if (!session_.is_open()) return;
  runtime_.timers.start_on_beat(port_watch_, kPortWatchPeriod);
  if (main_ == nullptr || !adapters_.ports_have_changed_since(announced_at_)) return;
  announcement_due_ = true;
  session_.wake();
}

// The peer names its own ports, so it could make the history grow without end.
RailHealth& RailSet::health_of(const PortPair& ports) {
  constexpr std::size_t kMostPairs = 1024;
  if (history_.size() >= kMostPairs) {
    std::erase_if(history_, [&](const RailHistory::value_type& entry) {
      return &entry != main_ && std::ranges::count(sides_, entry.first, &SideRail::ports) == 0;
    });
  }
  return history_[ports];
}

SideRail* RailSet::find(std::uint32_t number) {
  const auto found = std::ranges::find(sides_, number, &SideRail::number);
  return found == sides_.end() ? nullptr : &*found;
}

void RailSet::for_each_side(const std::function<void(Rail&)>& visit) {
  for (SideRail& side : sides_) visit(side.rail());
}

Placement RailSet::place(std::size_t bytes, std::size_t transfers) {
  on_transfer(bytes);
  boost::container::static_vector<Rail*, kMostRails> rails;
  boost::container::static_vector<const Pace*, kMostRails> paces;
  const auto consider = [&](Rail& rail) {
    if (!rail.carries() || rails.size() == kMostRails) return;
    rails.push_back(&rail);
    paces.push_back(&rail.pace());
  };
  consider(session_.main_rail());
  for (SideRail& side : sides_) consider(side.rail());
  if (rails.empty() || !session_.is_open()) return {};
  if (rails.size() == 1) return {rails.front(), bytes};
  const Portion portion =
      apportion({paces.data(), paces.size()}, bytes, transfers, runtime_.timers.now());
  return {rails[portion.rail], portion.bytes};
}

bool RailSet::announce() {
  wire::Announcement ours{session_.main_rail().port_name(), adapters_.most_rails(), {}};
  if (role() == Role::acceptor) ours.addresses = adapters_.port_addresses();
  const auto write = [&](wire::Space space) { encode(space, ours); };
  if (session_.link()->send(size_of(ours), link::Priority::control, write) == nullptr) return false;
  announcement_due_ = false;
  announced_at_ = runtime_.timers.now();
  return true;
}

Status RailSet::on_ports(const wire::Ports& ports) {
  return decode(ports).map([&](const wire::Announcement& theirs) {
    if (session_.state() == SessionState::fencing || !session_.is_open()) return;
    const PortPair pair{session_.main_rail().port_name(), theirs.port};
    health_of(pair).on_serving();
    main_ = &*history_.find(pair);
    if (!planner_) {
      announcement_due_ = true;
      session_.wake();
      return;
    }
    planner_->on_announced(pair, theirs, adapters_.port_addresses());
    if (tick_.running()) runtime_.timers.start(tick_, {});
  });
}

void RailSet::on_notice(const wire::Lost& notice) {
  if (SideRail* const side = find(notice.rail)) side->give_up(error_of(notice.cause));
  if (notice.rail == 0 && notice.generation == identity_.generation && session_.flows()) {
    session_.on_loss(Loss::link, error_of(notice.cause));
  }
}

void RailSet::tell_peer(std::uint32_t number, const Error& cause) noexcept {
  const wire::Lost notice{identity_.generation, number, cause_of(cause)};
  session_.main_rail().pass_on(notice);
  for (SideRail& side : sides_) side.rail().pass_on(notice);
}

void RailSet::note_loss(RailHealth& health, const Error& cause) noexcept {
  if (is_by_choice(cause) || !session_.is_open()) return;
  health.on_lost(cause, runtime_.timers.now());
  ++runtime_.counters[Counter::failovers];
}

void RailSet::note_spare() noexcept {
  if (session_.link() == nullptr) return;
  session_.link()->set_has_spare(
      std::ranges::count(sides_, SideRail::State::serving, &SideRail::state) > 0);
}

void RailSet::on_main_stopped(const Error& cause) noexcept {
  tell_peer(0, cause);
  if (main_ != nullptr) note_loss(main_->second, cause);
  if (!planner_) return;
  planner_->on_main_lost(cause);
  adapters_.refresh_ports_soon();  // In time for the first redial.
}

void RailSet::on_main_ended() {
  if (main_ != nullptr) main_->second.bulk_bytes += session_.main_rail().bulk_bytes();
  main_ = nullptr;
  announcement_due_ = false;
}

void RailSet::on_main_resumed(std::uint32_t generation) {
  identity_.generation = generation;
  note_spare();
  if (!planner_) return;
  planner_->on_resumed();
  announcement_due_ = true;
}

// One more than can serve, since a better rail is proved before the one that it replaces is closed.
bool RailSet::has_room_for_side() const {
  return std::cmp_less(std::ranges::count_if(sides_, &SideRail::is_live), adapters_.most_rails());
}

Status RailSet::take(Connection connection) {
  SideRail* const known = find(connection.identity.rail);
  if (known != nullptr) {
    if (planner_) health_of(known->ports()).turned_away_at = connection.turned_away_at;
    return known->take_link(std::move(connection));
  }
  if (planner_ || !has_room_for_side()) return failure(Errc::refused, "no further rail is wanted");
  std::list<SideRail> added;
  added.emplace_back(*this, connection.identity, PortPair{connection.port.name, ""}, 0);
  return added.back().take_link(std::move(connection)).map([&] {
    sides_.splice(sides_.end(), added);
  });
}

void RailSet::on_dial_failed(std::uint32_t number, const Error& error) noexcept {
  if (SideRail* const side = find(number)) side->give_up(error);
}

void RailSet::give_up_sides() noexcept {
  tick_.stop();
  port_watch_.stop();
  for (SideRail& side : sides_) side.give_up({Errc::cancelled, "its session is ending"});
}

void RailSet::before_serving(SideRail& side) {
  RailHealth& health = health_of(side.ports());
  listener_.on_side_ready(side.rail(), side.ports().theirs, health.proved() && health.trouble());
  health.on_serving();
}

void RailSet::on_serving() {
  note_spare();
  if (planner_) runtime_.timers.start(tick_, {});
}

void RailSet::on_stopped(SideRail& side, const Error& cause) noexcept {
  // After a fault the main link stays on its quick beat, since it may have the same one.
  if (is_by_choice(cause)) note_spare();
  if (side.rail().link() != nullptr) tell_peer(side.number(), cause);
  const auto known = history_.find(side.ports());
  if (known == history_.end()) return;
  if (side.state() == SideRail::State::leaving) {
    note_loss(known->second, cause);
  } else if (!is_by_choice(cause)) {
    known->second.on_failed(cause, runtime_.timers.now());
  }
}

void RailSet::remove(SideRail& side, const Error& cause) {
  listener_.let_go_of_side(side.number());
  if (const auto known = history_.find(side.ports()); known != history_.end()) {
    known->second.bulk_bytes += side.rail().bulk_bytes();
  }
  if (side.state() == SideRail::State::leaving && !is_by_choice(cause) && session_.is_open()) {
    listener_.on_side_failed(side.ports(), cause);
  }
  sides_.remove_if([&](const SideRail& each) { return &each == &side; });
  if (!session_.is_open() && session_.link() == nullptr && sides_.empty()) {
    session_.on_loss(Loss::session, {Errc::reset, "its last rail has gone"});
  }
}

std::vector<RailReport> RailSet::report() const {
  using enum RailReport::State;
  std::vector<RailReport> rows;
  for (const auto& entry : history_) {
    const auto& [ports, health] = entry;
    RailReport row{ports,
                   health.trouble() ? down : idle,
                   health.bulk_bytes,
                   health.losses(),
                   health.trouble() ? health.trouble()->message : "",
                   health.turned_away_at};
    for (const SideRail& side : sides_) {
      if (side.ports() != ports) continue;
      row.bulk_bytes += side.rail().bulk_bytes();
      if (side.state() == SideRail::State::proving) row.state = std::min(row.state, probing);
      if (side.state() == SideRail::State::serving) row.state = serving;
    }
    if (&entry == main_) {
      row.bulk_bytes += session_.main_rail().bulk_bytes();
      if (session_.flows()) row.state = main;
    }
    rows.push_back(std::move(row));
  }
  return rows;
}

std::vector<IpAddress> RailSet::proved_addresses() const {
  return planner_ ? planner_->proved_addresses() : std::vector<IpAddress>{};
}

}  // namespace sluice::session
