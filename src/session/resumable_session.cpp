// What a session does while it has a link, so that it could go on with another.
#include "session/resumable_session.hpp"

#include <algorithm>
#include <utility>
#include <variant>

namespace sluice::session {
namespace {

constexpr Duration kTick = std::chrono::milliseconds{250};

}  // namespace

ResumableSession::ResumableSession(Listener& listener, const Commons& commons,
                                   const Connection& first, Role role)
    : NativeSession{listener},
      runtime_{commons.runtime},
      role_{role},
      identity_{first.identity},
      log_{commons.replay_budget},
      most_receive_credits_{first.dialect.receive_credits} {
  if (first.dialect.rails)
    rails_ = std::make_unique<RailSet>(*this, listener, commons, first, role);
  keep_in(log_);
  start_tick();
}

bool ResumableSession::send_next() {
  if (!flows()) [[unlikely]] {
    if (resume_ == Word::due) return send_resume();
    return state() == SessionState::replaying && replay_next();
  }
  return (rails_ && rails_->send_next()) || NativeSession::send_next() ||
         (credit_request_ == Word::due && send_credit_request());
}

// These were sent before any hold that the peer has now, so none stops them.
bool ResumableSession::replay_next() {
  const std::optional<wire::Bytes> message = log_.next_to_replay();
  if (!message) {
    move_to(SessionState::flowing);
    listener_.on_resumed();
    return send_next();
  }
  const auto copy = [&](wire::Space space) {
    std::copy(message->begin(), message->end(), space.begin());
  };
  if (link()->send(message->size(), link::Priority::data, copy) == nullptr) return false;
  log_.on_replayed(link()->credits().spent());
  ++runtime_.counters[Counter::replayed_messages];
  return true;
}

bool ResumableSession::make_room(std::size_t bytes) {
  if (bytes > wire::kMessageBytes) return false;
  release_credited();
  start_tick();
  if (log_.make_room(bytes)) return true;
  request_credits();
  link()->wait_for_peer();
  return false;
}

void ResumableSession::release_credited() {
  const std::uint32_t returned = link()->credits().returned();
  log_.release_credited(returned);
  const bool answered = static_cast<std::int32_t>(returned - credit_request_ordinal_) >= 0;
  if (credit_request_ == Word::sent && answered) credit_request_ = Word::none;
}

// One at a time, since each takes a buffer of a peer that may have stopped.
void ResumableSession::request_credits() {
  if (credit_request_ != Word::none) return;
  credit_request_ = Word::due;
  wake();
}

bool ResumableSession::send_credit_request() {
  if (!link()->send_bare(wire::Type::credit_request)) return false;
  credit_request_ = Word::sent;
  credit_request_ordinal_ = link()->credits().spent();
  return true;
}

bool ResumableSession::confirm() {
  if (!flows()) return !is_open();
  release_credited();
  if (log_.empty()) return true;
  request_credits();
  return false;
}

void ResumableSession::for_each_rail(const std::function<void(Rail&)>& visit) {
  visit(main_rail());
  if (rails_) rails_->for_each_side(visit);
}

void ResumableSession::on_transfer(std::size_t bytes) {
  if (rails_) rails_->on_transfer(bytes);
}

Placement ResumableSession::place(std::size_t bytes, std::size_t transfers) {
  return rails_ ? rails_->place(bytes, transfers) : NativeSession::place(bytes, transfers);
}

Status ResumableSession::on_rails_message(const wire::Message& message) {
  if (!rails_ || std::holds_alternative<wire::Hail>(message)) {
    return failure(Errc::protocol, "the peer spoke of rails out of turn");
  }
  if (const auto* const ports = std::get_if<wire::Ports>(&message)) return rails_->on_ports(*ports);
  rails_->on_notice(std::get<wire::Lost>(message));
  return {};
}

Status ResumableSession::on_decoded(const wire::Message& message,
                                    std::optional<std::uint32_t> invalidated_key) {
  if (const auto* const resume = std::get_if<wire::Resume>(&message)) return on_resume(*resume);
  if (std::holds_alternative<wire::CreditRequest>(message)) {
    link()->on_credit_request();
    return {};
  }
  if (const auto* const grant = std::get_if<wire::Grant>(&message)) {
    barren_links_.on_grant(grant->id, grant->offset);
  }
  if (std::holds_alternative<wire::Done>(message)) ++dones_;
  if (wire::concerns_rails(message)) return on_rails_message(message);
  if (std::holds_alternative<wire::Goodbye>(message)) {
    end_with({{Errc::reset, "the peer said goodbye"}, true});
  }
  return NativeSession::on_decoded(message, invalidated_key);
}

void ResumableSession::hold(wire::Holds holds) {
  for (std::size_t kind = 0; kind < held_since_.size(); ++kind) {
    if (!holds_.has(static_cast<wire::Backlog>(kind))) held_since_[kind] = counted_arrivals();
  }
  holds_ = holds;
  // A word that came before the connector had opened its new link would end that.
  if (link() != nullptr && state() != SessionState::greeting) link()->hold(holds);
}

// The peer learns of a hold with its next credits or, after a resume, before it sends anything new.
bool ResumableSession::peer_knew_of_hold(wire::Backlog kind) const {
  return holds_.has(kind) && counted_arrivals() > held_since_.at(static_cast<std::size_t>(kind)) +
                                                      most_receive_credits_;
}

void ResumableSession::start_tick() {
  if (!tick_.running()) runtime_.timers.start_on_beat(tick_, kTick);
}

// A log that has gone quiet is emptied. Only the connector can mend a link, so while it waits for
// anything it also looks whether the other end still has this one.
void ResumableSession::on_tick() {
  if (flows()) {
    release_credited();
    const bool quiet = std::exchange(kept_at_tick_, log_.kept()) == log_.kept();
    if (quiet && !log_.empty()) request_credits();

    const std::uint64_t received = link()->credits().received();
    const bool silent = std::exchange(received_at_tick_, received) == received;
    if (role_ == Role::connector && silent && listener_.has_open_operations()) link()->probe();
  }
  log_.trim();
  if (role_ == Role::connector || !log_.empty()) start_tick();
}

}  // namespace sluice::session
