#include "session/side_rail.hpp"

#include <utility>
#include <variant>

#include "session/native_session.hpp"
#include "session/rail_set.hpp"

namespace sluice::session {

SideRail::SideRail(RailSet& set, const wire::Identity& identity, PortPair ports,
                   std::uint32_t probes)
    : set_{set}, identity_{identity}, ports_{std::move(ports)}, more_hails_{probes + 1} {}

SideRail::~SideRail() {
  if (rail_.link() != nullptr) --set_.runtime().counters[Counter::side_rails];
}

Status SideRail::take_link(Connection connection) {
  if (state_ != State::dialling) return failure(Errc::reset, "the rail was given up meanwhile");
  if (connection.port.name != ports_.ours) {
    return failure(Errc::unreachable, "the route leads through {}", connection.port.name);
  }
  const link::Manners manners = NativeSession::manners_for(connection.dialect, set_.role());
  return rail_.take_link(std::move(connection), *this, manners, set_.role()).map([&] {
    ++set_.runtime().counters[Counter::side_rails];
    state_ = State::proving;
    rail_.link()->set_has_spare(true);
    if (set_.role() == Role::connector) hail();
  });
}

void SideRail::give_up(const Error& why) noexcept {
  if (rail_.link() != nullptr) {
    rail_.fence(why);
  } else if (is_live()) {
    on_stopped(why, link::Blame::path);
    set_.runtime().timers.start(timer_, {});
  }
}

void SideRail::hail() {
  hail_ = Hail::due;
  rail_.link()->flush_soon();
  set_.runtime().timers.start(timer_, redial_patience(set_.runtime().options.peer_timeout));
}

void SideRail::on_timer() {
  if (rail_.link() == nullptr) {
    set_.remove(*this, cause_.value());
  } else if (hail_ == Hail::none) {
    hail();
  } else {
    give_up({Errc::timed_out, "the handshake passed, but a message did not"});
  }
}

bool SideRail::send_next() {
  return hail_ == Hail::due ? send_hail() : rail_.has_next() && rail_.send_next();
}

bool SideRail::send_hail() {
  const wire::Greeting greeting{wire::name_of(identity_), more_hails_, ports_.ours};
  const auto write = [&](wire::Space space) { encode(space, greeting); };
  if (rail_.link()->send(wire::kHailBytes, link::Priority::control, write) == nullptr) return false;
  hail_ = Hail::sent;
  if (set_.role() == Role::acceptor && more_hails_ == 0) serve();
  return true;
}

Status SideRail::on_message(wire::Bytes bytes, std::optional<std::uint32_t> invalidated_key) {
  const auto message = wire::decode(bytes, rail_.link()->dialect());
  if (!message) return forward_failure(message);
  if (std::holds_alternative<wire::Credit>(*message) || state_ == State::failing) return {};
  if (const auto* const hail = std::get_if<wire::Hail>(&*message);
      hail != nullptr && !has_served()) {
    return decode(*hail).and_then(
        [&](wire::Greeting greeting) { return on_hail(std::move(greeting)); });
  }
  if (const auto* const lost = std::get_if<wire::Lost>(&*message);
      lost != nullptr && has_served()) {
    set_.on_notice(*lost);
    return {};
  }
  const bool is_bulk =
      std::holds_alternative<wire::Grant>(*message) || std::holds_alternative<wire::Done>(*message);
  if (is_bulk && has_served())
    return set_.listener().on_message(*message, {rail_, invalidated_key});
  return failure(Errc::protocol, "the peer sent a message of type {} on a side rail",
                 static_cast<unsigned>(wire::type_of(bytes)));
}

Status SideRail::on_hail(wire::Greeting greeting) {
  if (greeting.name != wire::name_of(identity_)) {
    return failure(Errc::unreachable, "the queue pair leads to another session");
  }
  if (set_.role() == Role::connector) return on_answer(greeting);
  ports_.theirs = std::move(greeting.port);
  more_hails_ = greeting.left;
  hail_ = Hail::due;
  rail_.link()->flush_soon();
  return {};
}

Status SideRail::on_answer(const wire::Greeting& answer) {
  if (hail_ != Hail::sent || answer.left != more_hails_) {
    return failure(Errc::protocol, "the peer answered a hail that was not sent");
  }
  if (answer.port != ports_.theirs) {
    return failure(Errc::unreachable, "the peer answers on {}; are two of its ports in one subnet?",
                   answer.port);
  }
  hail_ = Hail::none;
  timer_.stop();
  if (more_hails_ == 0) {
    serve();
  } else if (--more_hails_ == 0) {
    hail();  // The last only tells the acceptor that its answer was right.
  } else {
    set_.runtime().timers.start(timer_, RailHealth::kProbePeriod);
  }
  return {};
}

void SideRail::serve() {
  set_.before_serving(*this);
  state_ = State::serving;
  rail_.set_in_service(true);
  set_.on_serving();
}

bool SideRail::has_open_operations() const { return set_.listener().has_open_operations(); }

// Until it is proved, whatever is at its other end may not be the peer.
void SideRail::on_stopped(const Error& error, link::Blame blame) noexcept {
  if (is_live()) {
    state_ = has_served() ? State::leaving : State::failing;
    rail_.set_in_service(false);
    cause_ = error;
    timer_.stop();
    set_.on_stopped(*this, error);
  }
  if (has_served() && blame == link::Blame::session) set_.on_breach(error);
}

void SideRail::on_ended(const Ending& /*ending*/) {
  set_.listener().before_link_ends(rail_);
  rail_.drop_link();
  --set_.runtime().counters[Counter::side_rails];
  set_.listener().on_link_lost(rail_);
  set_.remove(*this, cause_.value());
}

}  // namespace sluice::session
