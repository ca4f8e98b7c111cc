// How a session gets from a link that has failed to the next, or gives up.
#include <algorithm>
#include <utility>

#include "session/resumable_session.hpp"

namespace sluice::session {

void ResumableSession::on_loss(Loss loss, const Error& error) noexcept {
  if (loss == Loss::session || (loss == Loss::socket && socket_shows_death_)) {
    end_with({error, false});
    if (link() != nullptr) link()->on_error(error, link::Blame::session);
  } else if (loss != Loss::redial) {
    if (link() != nullptr) link()->on_error(error, link::Blame::path);
  } else if (state() == SessionState::paused) {
    redial_failure_ = error;
    ++failed_redials_;
    plan_redial();
  }
}

void ResumableSession::close() {
  end_with({{Errc::reset, "the connection was closed"}, true});
  if (link() != nullptr) link()->close();
}

// The first reason stands.
void ResumableSession::end_with(const Ending& ending) noexcept {
  if (!ending_) ending_ = ending;
  begin_to_end();
  redial_timer_.stop();
  deadline_.stop();
  // After a goodbye they go last, or the peer would take their end for a fault.
  if (rails_ && !ending_->orderly) rails_->give_up_sides();
  if (link() == nullptr) runtime_.timers.start(deadline_, {});
}

void ResumableSession::on_stopped(const Error& error, link::Blame blame) noexcept {
  if (blame == link::Blame::session) {
    end_with({error, false});
  } else if (may_move(state(), SessionState::fencing)) {
    move_to(SessionState::fencing);
    redial_timer_.stop();
    if (cause_) {
      ++failed_redials_;
    } else {
      if (rails_) rails_->on_main_stopped(error);
      cause_ = error;
      lost_at_ = runtime_.timers.now();
      pause_limit_ = blame == link::Blame::path ? pause_for_outage(peer_timeout())
                                                : pause_for_stopped_peer(peer_timeout());
      runtime_.timers.start(deadline_, pause_limit_);
    }
  }
}

void ResumableSession::on_ended(const Ending& ending) {
  if (is_open()) {
    pause(ending.error);
  } else {
    finish(ending.orderly ? ending : Ending{ending_.value_or(ending)});
  }
}

// Side rails must drain too. The last to go brings it here again.
void ResumableSession::finish(const Ending& ending) {
  begin_to_end();
  if (!rails_ || !rails_->has_sides()) {
    listener_.on_ended(ending);
    return;
  }
  ending_ = ending;
  deadline_.stop();
  if (link() != nullptr) drop_link();
  rails_->give_up_sides();
}

void ResumableSession::pause(const Error& cause) {
  release_credited();
  const Instant now = runtime_.timers.now();
  note_undone_work(now);
  barren_links_.on_link_lost(log_.released() + counted_arrivals() + dones_);
  if (stuck_message_.hopeless(peer_timeout(), now) ||
      stuck_transfer_.hopeless(peer_timeout(), now)) {
    finish({make_error(cause.code, "{} queue pairs in a row got nothing through: {}", stuck_links(),
                       cause.message),
            false});
    return;
  }
  drop_link();
  if (rails_) rails_->on_main_ended();
  move_to(SessionState::paused);
  log_.rewind();
  credit_request_ = resume_ = Word::none;
  ++runtime_.counters[Counter::lost_links];

  if (role_ == Role::connector) plan_redial();
  listener_.on_paused(cause);
}

void ResumableSession::note_undone_work(Instant now) {
  // Bulk data answers a grant, which went out behind all that had to be sent again.
  if (main_rail().bulk_bytes().received > 0) {
    stuck_message_ = {};
    stuck_transfer_ = {};
    return;
  }
  stuck_message_.on_link_lost(log_.empty() ? std::nullopt : std::optional{log_.released()}, now);

  // Grants come in no fixed order, so a row goes on for as long as its first transfer stands still.
  const std::optional<wire::TransferId> granted = main_rail().first_granted();
  const std::optional<Progress> earlier = stuck_transfer_.work();
  if (!earlier || listener_.progress_of(earlier->id) != earlier) {
    stuck_transfer_.on_link_lost(granted ? listener_.progress_of(*granted) : std::nullopt, now);
  } else if (granted) {
    stuck_transfer_.on_link_lost(earlier, now);
  }
}

unsigned ResumableSession::stuck_links() const {
  return std::max(stuck_message_.links(), stuck_transfer_.links());
}

void ResumableSession::plan_redial() {
  const std::uint64_t noise = (std::uint64_t{identity_.generation} << 8U) + identity_.secret[0];
  const unsigned failures = failed_redials_ + std::max(stuck_links(), barren_links_.count());
  const Duration period = redial_period(peer_timeout(), failures, noise, rails_ != nullptr);
  const Duration passed = runtime_.timers.now() - redial_began_;
  runtime_.timers.start(redial_timer_, period - std::min(period, passed));
}

void ResumableSession::on_redial_timer() {
  if (state() == SessionState::greeting) {
    on_loss(Loss::link, {Errc::timed_out, "the peer did not answer on the new queue pair"});
    return;
  }
  SLUICE_ASSERT(state() == SessionState::paused && role_ == Role::connector);
  redial_began_ = runtime_.timers.now();
  socket_shows_death_ = false;
  ++identity_.generation;
  const Status begun = attempt([&] {
    listener_.redial({identity_, rails_ ? rails_->next_redial() : std::nullopt, rails_ != nullptr,
                      redial_hurries(peer_timeout(), failed_redials_, redial_began_ - lost_at_)});
  });
  if (!begun) on_loss(Loss::redial, begun.error());
}

Result<Way> ResumableSession::make_way(const wire::Identity& identity) {
  if (!is_open()) return Way::unknown;
  if (identity.is_side()) {
    if (rails_ && rails_->has_room_for_side()) return Way::clear;
    return failure(Errc::refused, "its session has as many rails as it may");
  }
  const std::uint32_t generation = identity.generation;
  if (generation < identity_.generation || generation <= link_generation_) {
    return failure(Errc::reset, "a later redial has overtaken it");
  }
  identity_.generation = generation;
  on_loss(Loss::link, {Errc::reset, "the peer has lost its end"});
  return state() == SessionState::paused ? Way::clear : Way::fencing;
}

Status ResumableSession::take(Connection connection) {
  if (!connection.identity.is_side()) return resume(std::move(connection));
  if (!is_open() || !rails_ || !connection.dialect.resumes()) {
    return failure(Errc::reset, "the session takes no further rail");
  }
  return rails_->take(std::move(connection));
}

Status ResumableSession::resume(Connection connection) {
  if (state() != SessionState::paused || connection.identity != identity_ ||
      !connection.dialect.resumes()) {
    return failure(Errc::reset, "the session has moved on");
  }
  const std::uint32_t receive_credits = connection.dialect.receive_credits;
  return take_link(std::move(connection), role_).map([&] {
    move_to(SessionState::greeting);
    link_generation_ = identity_.generation;
    most_receive_credits_ = std::max(most_receive_credits_, receive_credits);
    socket_shows_death_ = role_ == Role::connector;
    if (role_ == Role::acceptor) return;
    link()->hold(holds_);
    resume_ = Word::due;
    runtime_.timers.start(redial_timer_, redial_patience(peer_timeout(), rails_ != nullptr));
  });
}

bool ResumableSession::send_resume() {
  const auto write = [&](wire::Space space) { encode(space, wire::Resume{counted_arrivals()}); };
  if (link()->send(wire::kResumeBytes, link::Priority::control, write) == nullptr) return false;
  resume_ = Word::sent;
  return true;
}

// The acceptor answers only now, so the connector's one deadline watches both directions.
Status ResumableSession::on_resume(const wire::Resume& resume) {
  socket_shows_death_ = true;
  if (state() == SessionState::fencing || state() == SessionState::ending) return {};
  if (state() != SessionState::greeting)
    return failure(Errc::protocol, "the peer resumed out of turn");
  if (!log_.release_up_to(resume.received)) {
    return failure(Errc::protocol, "the peer counts {} messages, where {} to {} can have arrived",
                   resume.received, log_.released(), log_.kept());
  }
  move_to(SessionState::replaying);
  link()->hold(holds_);
  if (role_ == Role::acceptor) resume_ = Word::due;
  redial_timer_.stop();
  deadline_.stop();
  cause_ = redial_failure_ = std::nullopt;
  failed_redials_ = 0;
  if (rails_) rails_->on_main_resumed(link_generation_);
  ++runtime_.counters[Counter::resumes];
  wake();
  return {};
}

void ResumableSession::on_deadline() {
  if (ending_) {
    finish(Ending{*ending_});
    return;
  }
  const Error& cause = cause_.value();
  on_loss(Loss::session,
          make_error(cause.code, "{}; it could not be resumed within {} ms{}{}", cause.message,
                     in_ms(pause_limit_), redial_failure_ ? ": " : "",
                     redial_failure_ ? std::string_view{redial_failure_->message} : ""));
}

}  // namespace sluice::session
