#include "connect/connection_manager.hpp"

#include <algorithm>

#include "connect/admission.hpp"
#include "session/outage.hpp"

namespace sluice::connect {
namespace {

wire::Identity new_identity() {
  wire::Identity identity;
  must(draw_random(identity.secret));
  return identity;
}

}  // namespace

using protocol::Loss;
using protocol::SessionId;

ConnectionManager::ConnectionManager(Loop& loop, protocol::Engine& engine)
    : loop_{loop},
      engine_{engine},
      path_workers_{loop, Workers::Ending::wait},
      name_workers_{loop, Workers::Ending::leave_behind} {
  engine_.peers().set_connector(this);
}

ConnectionManager::~ConnectionManager() {
  engine_.peers().set_connector(nullptr);
  calls_.clear_and_dispose(std::default_delete<Call>{});
}

Status ConnectionManager::open(MakeTransport& make_transport) {
  return make_transport(*this).map([&](auto made) { transport_ = std::move(made); });
}

// The first address must work. The others are a bonus: a host may have no IPv6.
Status ConnectionManager::listen(const HostPort& where, bool only_named_host) {
  const auto locals =
      only_named_host ? resolve(where)
                      : std::vector{SocketAddress{IpEndpoint{IpAddress::from_ipv4({}), where.port}},
                                    SocketAddress{IpEndpoint{{}, where.port}}};
  if (!locals) return forward_failure(locals);
  for (const SocketAddress& local : *locals) {
    Status listening = transport_->listen(local);
    if (listening) continue;
    if (&local == &locals->front()) return listening;
    engine_.runtime().log.write(LogLevel::debug, "{}", listening.error().message);
  }
  return {};
}

void ConnectionManager::stop_listening() {
  listening_ = false;
  while (!inbound_handshakes_.empty()) end(inbound_handshakes_.front());
}

void ConnectionManager::dial(SessionId session, std::span<const HostPort> addresses) {
  std::map<SessionId, Line> added;
  added[session].round = {addresses, usual_deadline()};
  redial(session, {});
  lines_.merge(added);
}

void ConnectionManager::redial(SessionId session, const session::Redial& request) {
  to_dial_.emplace(std::pair{session, request.identity.rail}, request);
  loop_.wake();
}

void ConnectionManager::let_go_of_side(SessionId session, std::uint32_t number) noexcept {
  to_dial_.erase({session, number});
  const auto line = lines_.find(session);
  if (line == lines_.end()) return;
  if (const auto side = line->second.sides.extract(number)) end(*side.mapped());
}

void ConnectionManager::ask_for_redial(SessionId session) noexcept {
  const auto line = lines_.find(session);
  if (line == lines_.end() || line->second.watching == nullptr) return;
  Call& call = *line->second.watching;
  if (call.ask_for_redial_) {
    static_cast<void>(attempt(call.ask_for_redial_));  // The connector's own probes remain.
  } else {
    end(call);
  }
}

void ConnectionManager::hang_up(SessionId session) {
  to_dial_.erase(to_dial_.lower_bound({session, 0}), to_dial_.upper_bound({session, UINT32_MAX}));
  const auto line = lines_.extract(session);
  if (!line) return;
  for (const auto& [number, call] : line.mapped().sides) end(*call);
  for (Call* const call : {line.mapped().dialling, line.mapped().watching}) {
    if (call != nullptr) end(*call);
  }
}

void ConnectionManager::end_handshake(Call& call) {
  call.deadline_.stop();
  call.state_hook_.unlink();
  const Call::Place place = std::exchange(call.place_, Call::Place::none);
  if (place != Call::Place::none) --handshake_count_;
  if (place == Call::Place::admitted) --admitted_count_;
}

void ConnectionManager::end(Call& call) {
  call.state_ = Call::State::over;
  end_handshake(call);
  over_.push_back(call);
  loop_.wake();
  const auto line = call.session_ ? lines_.find(*call.session_) : lines_.end();
  if (line == lines_.end()) return;
  for (Call** const role : {&line->second.dialling, &line->second.watching}) {
    if (*role == &call) *role = nullptr;
  }
  std::erase_if(line->second.sides, [&](const auto& side) { return side.second == &call; });
}

bool ConnectionManager::has_reached(const Call& call) const {
  const auto line = call.session_ ? lines_.find(*call.session_) : lines_.end();
  if (line == lines_.end()) return false;
  const IpEndpoint& remote = call.remote();
  return remote == line->second.home.endpoint() || remote == line->second.latest;
}

bool ConnectionManager::is_first_dial(const Call& call) const {
  const auto line = call.session_ ? lines_.find(*call.session_) : lines_.end();
  return line != lines_.end() && line->second.round.is_under_way();
}

// A failed adapter is replaced, so a first dial then begins again, within its deadline.
void ConnectionManager::on_stillborn(Call& call, const Error& error) noexcept {
  if (call.state_ != Call::State::shaking) return;
  const bool begins_again = error.code == Errc::network_down && is_first_dial(call);
  if (begins_again && attempt([&] { redial(call.session_.value(), {}); })) return end(call);
  call.fail(error);
}

void ConnectionManager::on_failed(Call& call, Loss loss, const Error& error) noexcept {
  const SessionId session = call.session_.value();
  protocol::PeerTable& peers = engine_.peers();
  if (call.identity().is_side())
    return peers.on_side_dial_failed(session, call.identity().rail, error);
  if (!is_first_dial(call)) return peers.on_lost(session, loss, error);

  const auto verdict = lines_.at(session).round.on_failed(error, engine_.runtime().timers.now());
  const Status goes_on =
      verdict ? Status{Failure{*verdict}} : attempt([&] { redial(session, {}); });
  if (!goes_on) peers.on_lost(session, Loss::session, goes_on.error());
}

void ConnectionManager::start(Call& call, auto&& make_body) noexcept {
  const Status started =
      attempt([&] { call.task_.emplace(call.supervise(make_body(call))).start(); });
  if (!started) call.fail(started.error());
}

void ConnectionManager::run_pending() noexcept {
  while (destroy_one_ended() || path_workers_.resume_one_finished() ||
         name_workers_.resume_one_finished() || begin_one_dial()) {
    loop_.end_step();
  }
}

bool ConnectionManager::destroy_one_ended() noexcept {
  if (over_.empty()) return false;
  over_.pop_front_and_dispose(std::default_delete<Call>{});
  return true;
}

bool ConnectionManager::begin_one_dial() noexcept {
  if (to_dial_.empty()) return false;
  const auto order = to_dial_.extract(to_dial_.begin());
  const auto [session, side] = order.key();
  const Status begun = attempt([&, id = session] { carry_out(id, order.mapped()); });
  if (begun) return true;
  if (side != 0) {
    engine_.peers().on_side_dial_failed(session, side, begun.error());
  } else {
    const Loss loss = order.mapped().identity.redials() ? Loss::redial : Loss::session;
    engine_.peers().on_lost(session, loss, begun.error());
  }
  return true;
}

Instant ConnectionManager::usual_deadline() const {
  const Runtime& runtime = engine_.runtime();
  return runtime.timers.now() +
         std::max<Duration>(runtime.options.peer_timeout, std::chrono::seconds{1});
}

void ConnectionManager::carry_out(SessionId session, const session::Redial& request) {
  Line& line = lines_.at(session);
  const Duration timeout = engine_.runtime().options.peer_timeout;
  if (!request.identity.redials()) {
    line.dialling = &add(session, request, {line.round.patience(timeout), line.round.deadline()});
    start(*line.dialling, [&](Call& call) { return dial_first(call, line.round.current()); });
    return;
  }
  std::optional<HostPort> alias = request.route ? std::nullopt : line.round.alias_for_redial();
  const Duration step = session::redial_patience(timeout, request.has_alternatives);
  Call::Patience patience{step, Instant::max()};
  if (request.hurries) patience.hurried_step = std::min(step, session::kHurriedPatience);
  std::map<std::uint32_t, Call*> room{{request.identity.rail, nullptr}};
  Call& call = add(session, request, patience);
  if (request.identity.is_side()) {
    room.begin()->second = &call;
    line.sides.merge(room);
  } else {
    line.dialling = &call;
  }
  start(call, [&](Call& /*the same*/) { return dial_again(call, line.home, std::move(alias)); });
}

Call& ConnectionManager::add(std::optional<SessionId> session, const session::Redial& request,
                             Call::Patience patience) {
  calls_.push_back(*std::make_unique<Call>(*this, session, request, patience).release());
  return calls_.back();
}

// With no port there is often no route either, or no answer, so other errors can have that cause
// too. The port may be back by the time that they show, and its routes may come after it.
Task<> ConnectionManager::dial_first(Call& call, HostPort destination) {
  call.set_step("looking up the host");
  Task<std::vector<SocketAddress>> lookup = look_up(std::move(destination));
  const std::vector<SocketAddress> addresses = co_await lookup;
  constexpr Duration kLookAgain = std::chrono::milliseconds{100};
  const Timers& timers = engine_.runtime().timers;
  const bool has_others = call.patience_.step.has_value();
  const auto round = [&]() -> AddressRound& { return lines_.at(call.session_.value()).round; };
  for (;;) {
    call.obstacle_ = call.ports_down();
    std::optional<Error> no_route;
    try {
      call.identity_ = new_identity();
      co_await dial_each_address(call, addresses);
      co_return;
    } catch (const CallError& thrown) {
      const Errc code = thrown.error.code;
      if (call.state_ != Call::State::shaking || code == Errc::refused) throw;
      if (!has_others && (code == Errc::network_down || code == Errc::timed_out))
        call.obstacle_ = thrown.error;
      if (!call.obstacle_) call.obstacle_ = call.ports_down();
      if (!call.obstacle_) {
        if (code != Errc::unreachable || !round().hope_for_route(timers.now())) throw;
        call.obstacle_ = no_route = thrown.error;
      }
    }
    if (no_route) {
      co_await call.pause(kLookAgain);
      if (has_others) throw CallError{*no_route};  // Its turn comes again in the next round.
      continue;
    }
    call.set_step("waiting for a port to come up");
    engine_.runtime().log.write(LogLevel::debug, "a call to {} waits for a port", call.remote());
    do {
      co_await call.pause(kLookAgain);
      round().expect_routes_by(timers.now() + (call.options().peer_timeout / 4));
    } while (call.waits_for_port());
  }
}

Task<> ConnectionManager::dial_one(Call& call, SocketAddress remote) {
  call.set_remote(remote.endpoint());
  call.set_step("connecting");
  co_await transport_->dial(call, remote);
}

// The peer may listen, or be open to this host, only at its first address.
Task<> ConnectionManager::dial_again(Call& call, SocketAddress home,
                                     std::optional<HostPort> alias) {
  std::optional<SocketAddress> other;
  if (const auto& route = call.route(); route && route->calls_far_port) {
    other.emplace(IpEndpoint{route->to.value().ip.value().base(), home.endpoint().port});
  } else if (alias) {
    Task<std::vector<SocketAddress>> lookup = look_up(std::move(*alias));
    const std::vector<SocketAddress> found = co_await lookup;
    if (!found.empty()) other = found.front();
  }
  try {
    co_await dial_one(call, other.value_or(home));
    co_return;
  } catch (const CallError& thrown) {
    const bool turned_away = thrown.error.code == Errc::reset || thrown.error.code == Errc::refused;
    if (call.state_ != Call::State::shaking || !turned_away || has_reached(call)) throw;
  }
  call.turned_away_at_ = call.remote();
  co_await dial_one(call, home);
}

Task<> ConnectionManager::dial_each_address(Call& call,
                                            const std::vector<SocketAddress>& addresses) {
  std::optional<CallError> first_error;
  for (const SocketAddress& address : addresses) {
    if (call.state_ == Call::State::over) break;
    lines_.at(call.session_.value()).home = address;
    try {
      co_await dial_one(call, address);
      co_return;
    } catch (const CallError& thrown) {
      const Errc code = thrown.error.code;
      const bool nobody_there = code == Errc::refused || code == Errc::unreachable ||
                                code == Errc::address_unavailable || code == Errc::timed_out;
      if (call.state_ != Call::State::shaking || (!nobody_there && !first_error)) throw;
      if (!first_error) first_error = thrown;
    }
  }
  throw first_error.value_or(CallError{{Errc::unknown_host, "the host has no address"}});
}

Task<std::vector<SocketAddress>> ConnectionManager::look_up(HostPort destination) {
  if (IpAddress::parse(destination.host)) co_return must(resolve(destination));
  auto lookup = on_worker<std::vector<SocketAddress>>(
      name_workers_, [destination] { return resolve(destination); });
  co_return must(co_await lookup);
}

bool ConnectionManager::has_room_for_handshake() {
  constexpr Duration kStalling = std::chrono::seconds{1};
  if (handshake_count_ < engine_.runtime().options.max_handshakes) return true;
  const Instant now = engine_.runtime().timers.now();
  const auto stalled = std::ranges::find_if(
      inbound_handshakes_, [&](const Call& call) { return call.time_taken(now) >= kStalling; });
  if (stalled == inbound_handshakes_.end()) return false;
  stalled->fail({Errc::timed_out, "it stalled while others waited (max_handshakes)"});
  return true;
}

void ConnectionManager::take_call(const IpEndpoint& remote,
                                  const std::function<Task<>(Call&)>& answer) noexcept {
  if (!listening_ || !attempt([&] { add(std::nullopt, {}, {std::nullopt, usual_deadline()}); }))
    return;
  Call& call = calls_.back();
  call.set_remote(remote);
  inbound_handshakes_.push_back(call);
  call.place_ = Call::Place::waiting;
  ++handshake_count_;
  if (is_allowed(engine_.runtime().options, remote.address)) {
    start(call, answer);
  } else {
    call.fail({Errc::not_permitted, "its address is not in allow"});
  }
}

Status ConnectionManager::admit(Call& call) {
  if (call.place_ != Call::Place::waiting) return {};
  const std::uint32_t most = engine_.runtime().options.max_peers;
  if (engine_.peers().accepted_count() + admitted_count_ >= most) {
    return failure(Errc::refused, "there are {} peers already (max_peers)", most);
  }
  call.place_ = Call::Place::admitted;
  ++admitted_count_;
  return {};
}

void ConnectionManager::on_established(Call& call) {
  call.state_ = Call::State::established;
  end_handshake(call);
  Line& line = lines_[call.session_.value()];
  if (call.identity().is_side()) {
    line.sides[call.identity().rail] = &call;
    return;
  }
  line.round.on_reached();
  line.latest = call.remote();
  line.dialling = nullptr;
  if (Call* const older = std::exchange(line.watching, &call)) end(*older);
}

void ConnectionManager::before_fork() {
  path_workers_.before_fork();
  name_workers_.before_fork();
}

void ConnectionManager::after_fork_in_parent() {
  name_workers_.after_fork_in_parent();
  path_workers_.after_fork_in_parent();
}

void ConnectionManager::after_fork_in_child() {
  name_workers_.after_fork_in_child();
  path_workers_.after_fork_in_child();
  transport_->abandon();
}

}  // namespace sluice::connect
