#include "test/simulation/dial.hpp"

#include <utility>

#include "connect/terms.hpp"
#include "session/outage.hpp"
#include "test/simulation/call.hpp"
#include "test/support/links.hpp"

namespace sluice::simulation {
namespace {

using protocol::Loss;

enum Deed : std::uint8_t { kPrepare = 1, kConnect = 2, kEstablish = 4 };

// The ends take turns, the dialer first.
constexpr auto kNativeTurns =
    std::to_array<unsigned>({kPrepare, kPrepare, kConnect, kConnect | kEstablish, kEstablish});
constexpr auto kStockTurns =
    std::to_array<unsigned>({kPrepare, kPrepare, 0, kConnect | kEstablish, kConnect | kEstablish});
constexpr std::size_t kAcceptorsLastTurn = 3;

}  // namespace

Dial::Side::Side(Dial& dial, End& of)
    : end{of},
      deadline{[this, &dial] { dial.fail(*this, {Errc::timed_out, "no answer"}); }},
      link_watch{[this, &dial](const Error& error) { dial.fail(*this, error); }} {}

Dial::Dial(World& world, Call& call, const session::Redial& request)
    : world_{world},
      call_{call},
      identity_{request.identity},
      route_{request.route},
      has_alternatives_{request.has_alternatives},
      dialer_{*this, call.dialer},
      acceptor_{*this, call.acceptor} {
  begin_shaking(dialer_);
}

bool Dial::finished() const {
  return dialer_.state == Side::State::closed &&
         (acceptor_.state == Side::State::closed || acceptor_.state == Side::State::unaware);
}

bool Dial::is_watched_by(const End& end) const {
  return (&end == &dialer_.end ? dialer_ : acceptor_).state == Side::State::watching;
}

void Dial::begin_shaking(Side& side) {
  side.state = Side::State::shaking;
  if (side.end.state == End::State::unaware) side.end.state = End::State::shaking;
  start_deadline(side);
}

void Dial::start_deadline(Side& side) {
  const Duration timeout = side.end.node.options().peer_timeout;
  side.end.node.engine().runtime().timers.start(
      side.deadline, &side == &dialer_ && identity_.redials()
                         ? session::redial_patience(timeout, has_alternatives_)
                         : std::max<Duration>(timeout, std::chrono::seconds{1}));
}

void Dial::close(const End& end) {
  Side& side = &end == &dialer_.end ? dialer_ : acceptor_;
  if (side.state != Side::State::unaware) close(side);
}

void Dial::close(Side& side) {
  if (std::exchange(side.state, Side::State::closed) == Side::State::closed) return;
  side.closed_socket = !side.end.node.silent();
  side.deadline.stop();
  side.link.reset();
}

void Dial::fail(Side& side, const Error& error) {
  End& end = side.end;
  world_.trace("{}, call {}, dial {}: {}", end.node.name(), call_.number(), identity_.generation,
               error.message);
  const bool was_watching = side.state == Side::State::watching;
  close(side);
  if (was_watching) {
    end.report(Loss::socket, error);
  } else if (!identity_.redials()) {
    end.hang_up();
    end.report(Loss::session, error);
  } else if (&side == &dialer_ && identity_.is_side()) {
    world_.coverage.mark("rails: side dial failed");
    end.node.engine().peers().on_side_dial_failed(end.session.value(), identity_.rail, error);
  } else if (&side == &dialer_) {
    world_.coverage.mark("resume: redial failed");
    world_.coverage.mark("resume: session gone", session_gone_);
    end.report(session_gone_ ? Loss::session : Loss::redial, error);
  }
}

bool Dial::step() {
  return shake() || notice_redial_asked() || notice_closed_socket(dialer_) ||
         notice_closed_socket(acceptor_);
}

bool Dial::shake() {
  if (turn_ == kNativeTurns.size()) return false;
  Side& side = turn_ % 2 == 0 ? dialer_ : acceptor_;
  Node& node = side.end.node;
  if (side.state == Side::State::closed) return false;
  if (side.state == Side::State::unaware && identity_.redials() && finished()) return false;
  if (side.state == Side::State::unaware && !node.listening()) {
    if (node.silent()) return false;
    call_.excuse();
    session_gone_ = true;
    close(side);
    if (!identity_.redials()) side.end.hang_up();
    return true;
  }
  if (!node.running()) return false;
  if (side.state == Side::State::unaware) begin_shaking(side);
  if (const Status proved = prove(); !proved) {
    call_.excuse();
    fail(side, proved.error());
    return true;
  }
  if (turn_ == kAcceptorsLastTurn && identity_.redials() && !make_way()) {
    return side.state == Side::State::closed || node.engine().unsettled();
  }
  if (const Status done = take_turn(side); !done) {
    fail(side, done.error());
    return true;
  }
  ++turn_;
  if (identity_.redials() && dialer_.state == Side::State::shaking && &side == &dialer_) {
    start_deadline(side);
  }
  return true;
}

// Once in each of the last three turns, before anything else.
Status Dial::prove() {
  if (!call_.native() || std::exchange(proved_turn_, turn_) == turn_) return {};
  if (turn_ == kAcceptorsLastTurn - 1) {
    return proofs_.respond(dialer_.offer, acceptor_.offer, dialer_.end.node.replays_handshakes);
  }
  if (turn_ == kAcceptorsLastTurn) return proofs_.check_response(dialer_.offer);
  if (turn_ > kAcceptorsLastTurn) proofs_.check_confirmation();
  return {};
}

bool Dial::make_way() {
  const auto way = acceptor_.end.node.engine().peers().make_way(identity_);
  session_gone_ = way == session::Way::unknown;
  if (!way) fail(acceptor_, way.error());
  if (session_gone_) fail(acceptor_, {Errc::refused, "there is no such session"});
  return way == session::Way::clear;
}

Status Dial::take_turn(Side& side) {
  const unsigned deeds = (call_.native() ? kNativeTurns : kStockTurns).at(turn_);
  if ((deeds & kPrepare) != 0) return prepare(side);
  const Status connected = (deeds & kConnect) != 0 ? connect(side) : Status{};
  return connected && (deeds & kEstablish) != 0 ? establish(side) : connected;
}

Result<adapter::AdapterPort> Dial::open_port(Side& side) {
  if (route_ && &side == &dialer_) return side.end.node.open_port(route_->from.port);
  return route_ && route_->to ? side.end.node.open_port(route_->to->port)
                              : side.end.node.open_port();
}

Status Dial::prepare(Side& side) {
  Node& node = side.end.node;
  const bool first = !identity_.redials();
  const auto where = open_port(side);
  // The adapter before it may still hold the lockable memory.
  if (first && !where && node.count(Counter::adapter_failures) > 0) call_.excuse();
  if (!where) return forward_failure(where);
  auto link = test::prepare_link(node.engine(), *where);
  // Abandoned links still pin their receives. The ledger holds a calm run to success all the same.
  if (first && !link && link.error().code == Errc::no_memory) call_.excuse();
  if (!link) return forward_failure(link);
  side.link = std::move(*link);
  side.link->report_to(side.link_watch);
  side.port = where->port;
  side.hello = connect::make_hello(*side.link, side.port, node.options());
  side.offer = connect::make_offer(*side.link, side.port, node.engine(), {});
  side.offer.version = node.wire_version();
  if (&side == &dialer_ && side.offer.version > 1) side.offer.identity = identity_;
  proofs_.begin(&side == &dialer_ ? link::Role::connector : link::Role::acceptor, node, side.offer);

  const bool shares = side.link->queue_pair().shares_receives();
  other(side).end.node.may_meet_unready_receiver |= shares;
  world_.coverage.mark("run: shared receives", shares);
  world_.coverage.mark("run: private receives", !shares);
  return {};
}

wire::Dialect Dial::dialect(Side& side) {
  return call_.native() ? wire::agree(side.offer, other(side).offer) : wire::Dialect{};
}

Status Dial::connect(Side& side) {
  const Options& options = side.end.node.options();
  const Side& far = other(side);
  const auto agreed_path = [&] {
    const auto gids = connect::first_common_kind(side.port, options, {}, far.offer);
    return gids ? connect::agreed_path(side.port, options, side.offer, far.offer,
                                       far.hello.queue_pair, *gids)
                : connect::mismatch(side.port, side.offer, far.offer);
  };
  return (call_.native() ? agreed_path() : connect::stock_path(side.port, options, far.hello))
      .and_then([&](const verbs::Path& path) {
        return connect::connect_queue_pair(side.link->queue_pair().handle(), path,
                                           connect::retry_time(options, dialect(side)));
      });
}

// The remote port is the call's number, by which the acceptor's program finds it again.
Status Dial::establish(Side& side) {
  protocol::Connection connection{std::move(side.link),
                                  dialect(side),
                                  link::PortFacts::of(side.port),
                                  {{}, static_cast<std::uint16_t>(call_.number())},
                                  identity_};
  connection.key = proofs_.key();
  connection.dialect.peer_answers_reads = connection.link->adapter().device().is_iwarp();
  const auto watch = [&] {
    world_.coverage.mark("rails: side link made", identity_.is_side());
    world_.coverage.mark("rails: main link moved", route_ && !identity_.is_side());
    side.state = identity_.is_side() ? Side::State::closed : Side::State::watching;
    side.deadline.stop();
    if (!identity_.is_side()) call_.close_dials_before(*this, side.end);
  };
  if (&side == &acceptor_) return side.end.take_accepted(std::move(connection)).map(watch);
  watch();
  side.end.take_dialed(std::move(connection));
  return {};
}

bool Dial::notice_redial_asked() {
  if (dialer_.state != Side::State::watching || !dialer_.end.node.running() ||
      !std::exchange(redial_asked_, false)) {
    return false;
  }
  dialer_.end.report(Loss::link, {Errc::reset, "the peer has lost its end"});
  return true;
}

bool Dial::notice_closed_socket(Side& side) {
  const bool reading =
      side.state == Side::State::shaking || (side.state == Side::State::watching && call_.native());
  if (!reading || !side.end.node.running() || !std::exchange(other(side).closed_socket, false)) {
    return false;
  }
  fail(side, {Errc::reset, "the peer closed the socket"});
  return true;
}

}  // namespace sluice::simulation
