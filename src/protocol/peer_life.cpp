// How a peer gets a session, and what happens when it loses one.
#include <algorithm>
#include <utility>

#include "protocol/peer.hpp"
#include "session/resumable_session.hpp"

namespace sluice::protocol {

Peer::Peer(EngineContext& shared, PeerKeeper& keeper, std::optional<HostPort> destination,
           std::vector<HostPort> aliases)
    : shared_{shared},
      outbox_{*this, shared},
      inbox_{*this, shared},
      backlog_{shared.mailroom.budgets(), [this] { on_holds_changed(); }},
      keeper_{keeper},
      destination_{std::move(destination)},
      aliases_{std::move(aliases)},
      name_{destination_ ? printable(destination_->to_string()) : "a new peer"},
      stuck_timer_{[this] { on_stuck_check(); }},
      linger_timer_{[this] { keeper_.on_idle(*this); }} {}

// Only when the engine itself ends is anything still open.
Peer::~Peer() {
  if (Observer* const observer = shared_.operations.observer()) observer->on_destroyed(*this);
  if (session_) session_->for_each_rail([this](const Rail& rail) { before_link_ends(rail); });
  session_.reset();
  transfers_.clear_and_dispose(std::default_delete<Transfer>{});
  inbox_.discard_unclaimed();
}

// Returns why there can be none.
Errc Peer::ensure_session() {
  if (session_id_) return Errc::none;
  if (!destination_) return Errc::reset;
  const Result<SessionId> begun = keeper_.begin_session(*this);
  if (!begun) return begun.error().code;
  session_id_ = *begun;
  return Errc::none;
}

std::vector<HostPort> Peer::addresses() const {
  std::vector<HostPort> all{destination_.value()};
  for (const std::vector<HostPort>* more : {&aliases_, &proved_addresses_}) {
    for (const HostPort& address : *more) {
      if (std::ranges::count(all, address) == 0) all.push_back(address);
    }
  }
  return all;
}

session::RailSet* Peer::rails() const {
  return resumable_session() != nullptr ? resumable_session()->rails() : nullptr;
}

void Peer::remember_addresses() {
  if (rails() == nullptr) return;
  std::vector<HostPort> proved;
  for (const IpAddress& address : rails()->proved_addresses()) {
    proved.push_back({address.to_string(), remote_.value().port});
  }
  if (!proved.empty()) proved_addresses_ = std::move(proved);
}

Status Peer::take(SessionId id, Connection connection) {
  const std::optional<Fingerprint> key = connection.identity.is_side() ? key_ : connection.key;
  session::ResumableSession* const existing = resumable_session();
  Status taken = existing != nullptr ? existing->take(std::move(connection))
                                     : attach(id, std::move(connection));
  if (taken) key_ = key;
  return taken;
}

Status Peer::attach(SessionId id, Connection connection) {
  SLUICE_ASSERT(session_ == nullptr);
  if (!destination_) name_ = connection.remote.to_string();
  inbox_.receive_through(connection.port.name);
  const IpEndpoint remote = connection.remote;
  const auto role = destination_ ? session::Role::connector : session::Role::acceptor;
  auto opened = session::Session::open(std::move(connection), role, *this,
                                       {shared_.runtime, shared_.adapters, shared_.replay_budget});
  if (!opened) return forward_failure(opened);
  inbox_.discard_unclaimed();  // Nothing from an earlier life meets a receive of this one.
  session_ = std::move(*opened);
  session_id_ = id;
  Counters& counters = shared_.runtime.counters;
  ++counters[Counter::peers];
  ++counters[Counter::connects];
  if (std::exchange(remote_, remote)) ++counters[Counter::reconnects];
  session_->hold(backlog_.holds());
  shared_.runtime.log.write(LogLevel::info, "connected {} {} on {}, in the {} dialect",
                            destination_ ? "to" : "from", name(), session_->device_name(),
                            session_->dialect_name());
  return {};
}

void Peer::on_lost(Loss loss, const Error& error) {
  if (session_) {
    session_->on_loss(loss, error);
    return;
  }
  shared_.runtime.log.write(LogLevel::warning, "cannot connect to {}: {}", name(), error.message);
  end_session(error.code);
}

void Peer::reset(const char* why) {
  if (session_) session_->on_loss(Loss::session, {Errc::reset, why});
}

void Peer::stay_closed(Errc code) {
  while (!for_next_session_.empty()) shared_.operations.fail(take_front(for_next_session_), code);
}

void Peer::close() {
  stay_closed(Errc::cancelled);
  if (session_) {
    session_->close();
  } else if (session_id_) {
    end_session(Errc::cancelled);
  }
}

void Peer::before_link_ends(const Rail& rail) {
  for (Transfer& transfer : transfers_) transfer.before_link_ends(rail);
}

void Peer::on_link_lost(const Rail& rail) {
  for (Transfer& transfer : transfers_) transfer.on_link_lost(rail);
}

void Peer::on_paused(const Error& cause) {
  if (!destination_) keeper_.ask_for_redial(session_id_.value());
  outage_level_ = is_everyday(cause) ? LogLevel::info : LogLevel::warning;
  shared_.runtime.log.write(outage_level_, "the link with {} on {} is lost: {}; {}", name(),
                            session_->device_name(), cause.message,
                            destination_ ? "redialling" : "waiting for the peer to redial");
}

void Peer::redial(const session::Redial& request) { keeper_.redial(session_id_.value(), request); }

void Peer::put_to_work(const Rail& rail) {
  inbox_.receive_through(rail.port_name());
  for (Transfer& transfer : transfers_) shared_.scheduler.schedule(transfer);
}

void Peer::on_side_ready(const Rail& rail, const std::string& theirs, bool returns) {
  put_to_work(rail);
  shared_.runtime.log.write(returns ? LogLevel::warning : LogLevel::info,
                            "the rail with {} from {} to {} is in service", name(),
                            rail.port_name(), theirs);
}

void Peer::on_side_failed(const session::PortPair& ports, const Error& cause) {
  shared_.runtime.log.write(LogLevel::warning,
                            "the rail with {} from {} to {} is lost: {}; the others go on", name(),
                            ports.ours, ports.theirs, cause.message);
}

void Peer::let_go_of_side(std::uint32_t number) noexcept {
  if (session_id_) keeper_.let_go_of_side(*session_id_, number);
}

void Peer::on_resumed() {
  put_to_work(session_->main_rail());
  shared_.runtime.log.write(outage_level_, "the connection with {} has resumed on {}", name(),
                            session_->device_name());
}

void Peer::on_ended(const session::Ending& ending) {
  static_cast<void>(attempt([&] { log_ending(ending); }));
  static_cast<void>(attempt([&] { remember_addresses(); }));
  --shared_.runtime.counters[Counter::peers];
  Rail& main = session_->main_rail();
  before_link_ends(main);
  main.drop_link();
  stuck_timer_.stop();
  for (Transfer& transfer : transfers_) transfer.on_session_ended(main, ending.error.code);
  session_.reset();

  // Messages that arrived whole can still be claimed, unless the address may come to mean a new
  // life of a peer that never finished the old one.
  if (!destination_) {
    inbox_.on_departed();
    shared_.runtime.timers.start(linger_timer_, shared_.runtime.options.peer_timeout);
  } else if (!ending.orderly) {
    inbox_.discard_unclaimed();
  }
  end_session(ending.error.code);
}

// As when a client exits without a word, with nothing open. A stock client leaves no socket behind
// to show that, so only a probe finds it gone.
bool Peer::is_everyday(const Error& error) const {
  const bool leaves_unseen = !destination_ && resumable_session() == nullptr;
  return !has_open_operations() &&
         (error.code == Errc::reset || (leaves_unseen && error.code == Errc::unreachable));
}

void Peer::log_ending(const session::Ending& ending) {
  if (ending.orderly || is_everyday(ending.error)) {
    shared_.runtime.log.write(LogLevel::info, "the connection with {} ended: {}", name(),
                              ending.error.message);
    return;
  }
  ++shared_.runtime.counters[Counter::link_failures];
  shared_.runtime.log.write(
      LogLevel::warning, "the connection with {} on {} failed: {}; {}", name(),
      session_->device_name(), ending.error.message,
      destination_ ? "the next post will reconnect" : "the peer may reconnect");
  if (session_->link() == nullptr) return;
  for (const std::string& event : session_->link()->trace().lines()) {
    shared_.runtime.log.write(LogLevel::debug, "{}: {}", name(), event);
  }
}

void Peer::end_session(Errc code) {
  retain();
  ++ended_sessions_;
  if (const auto id = std::exchange(session_id_, std::nullopt)) keeper_.end_session(*id);
  outbox_.fail_waiting(code);
  inbox_.fail_waiting(code);
  while (!for_next_session_.empty()) place(take_front(for_next_session_));
  release();
}

void Peer::on_holds_changed() {
  if (!session_) return;
  session_->hold(backlog_.holds());
  if (backlog_.holds().any()) ++shared_.runtime.counters[Counter::holds];
  if (!session_->stops_receives(backlog_.holds())) {
    stuck_timer_.stop();
  } else if (!stuck_timer_.running()) {
    stuck_checks_ = 0;
    on_stuck_check();
  }
}

// What is waited for may be behind what is held, and then nothing would ever move again.
void Peer::on_stuck_check() {
  constexpr unsigned kChecksPerTimeout = 4;
  const bool waiting =
      inbox_.has_waiting() || (session_->stops_transfers(backlog_.holds()) && !transfers_.empty());
  stuck_checks_ = waiting ? stuck_checks_ + 1 : 0;
  const Duration timeout = shared_.runtime.options.peer_timeout;
  if (stuck_checks_ <= kChecksPerTimeout) {
    shared_.runtime.timers.start(stuck_timer_, timeout / kChecksPerTimeout);
    return;
  }
  session_->on_loss(
      Loss::session,
      make_error(Errc::no_buffers,
                 "for {} ms its messages have waited behind others that nobody takes; "
                 "take those, or raise unexpected_limit and unclaimed_limit",
                 in_ms(timeout)));
}

}  // namespace sluice::protocol
