#include "connect/call.hpp"

#include <algorithm>
#include <utility>

#include "base/assert.hpp"
#include "connect/admission.hpp"
#include "connect/connection_manager.hpp"

namespace sluice::connect {
namespace {

using protocol::Loss;

// co_await it to let some time pass.
class Delay : public std::suspend_always {
 public:
  Delay(Timers& timers, Duration length) : timers_{timers}, length_{length} {}

  void await_suspend(std::coroutine_handle<> waiter) {
    waiter_ = waiter;
    timers_.start(timer_, length_);
  }

 private:
  Timers& timers_;
  Duration length_;
  std::coroutine_handle<> waiter_;
  Timer timer_{[this] { waiter_.resume(); }};
};

}  // namespace

Call::Call(ConnectionManager& manager, std::optional<protocol::SessionId> session,
           const session::Redial& request, Patience patience)
    : manager_{manager},
      session_{session},
      identity_{request.identity},
      route_{request.route},
      patience_{patience},
      began_{engine().runtime().timers.now()},
      deadline_{[this] { on_deadline(); }},
      link_watch_{[this](const Error& error) { manager_.on_stillborn(*this, error); }} {
  start_deadline();
}

protocol::Engine& Call::engine() const { return manager_.engine(); }

void Call::set_step(const char* step) {
  step_ = step;
  if (state_ == State::shaking && patience_.step) start_deadline();
}

void Call::hurry() {
  if (state_ == State::shaking && patience_.hurried_step)
    engine().runtime().timers.start(deadline_, *patience_.hurried_step);
}

void Call::start_deadline() {
  Timers& timers = engine().runtime().timers;
  const Duration left = patience_.deadline - timers.now();
  timers.start(deadline_, std::min(left, patience_.step.value_or(left)));
}

void Call::on_deadline() {
  const Duration waited = engine().runtime().timers.now() - began_;
  fail(obstacle_.value_or(make_error(Errc::timed_out, "no answer for {} ms", in_ms(waited))));
}

Task<> Call::supervise(Task<> body) {
  try {
    co_await body;
    manager_.end(*this);
  } catch (const SessionGone& thrown) {
    // An address that the session has never used may lead to another host.
    manager_.has_reached(*this) ? end_with(Loss::session, thrown.error) : fail(thrown.error);
  } catch (const CallError& thrown) {
    fail(thrown.error);
  } catch (const std::exception&) {
    fail(current_failure().value());
  }
}

// A socket that times out says nothing of the process behind it.
void Call::fail(const Error& error) noexcept {
  if (established()) {
    end_with(error.code == Errc::reset ? Loss::socket : Loss::link, error);
  } else {
    end_with(redials() ? Loss::redial : Loss::session,
             make_error(error.code, "{}, while {}", error.message, step_));
  }
}

void Call::end_with(Loss loss, const Error& error) noexcept {
  if (state_ == State::over) return;
  manager_.end(*this);
  if (session_) {
    manager_.on_failed(*this, loss, error);
    return;
  }
  ++engine().runtime().counters[Counter::refused_peers];
  engine().runtime().log.write(LogLevel::warning, "dropped a connection from {}: {}", remote_,
                               error.message);
}

// The ends tell each other of a side link's loss, and whether that was by choice.
void Call::report(Loss loss, const Error& error) noexcept {
  if (established() && !identity_.is_side()) engine().peers().on_lost(*session_, loss, error);
}

// A session's secret crosses the network in clear, so one that has proved a key must go on doing
// so, even at an address in keyless.
KeyExchange Call::begin_key_exchange() {
  key_.reset();
  const Keys& keys = options().key_file.keys;
  if (keys.empty()) return {};
  wire::Nonce nonce{};
  must(draw_random(nonce));
  using enum KeyExchange::Peer;
  if (redials() && engine().peers().peer_of(session_.value()).key()) return {keys, had_key, nonce};
  return {keys, connect::needs_key(options(), remote_.address) ? needs_key : may_be_keyless, nonce};
}

void Call::refuse_over_key(const Failure& failed) {
  Runtime& runtime = engine().runtime();
  ++runtime.counters[Counter::key_refusals];
  runtime.latest_key_refusal = {remote_.address, failed.value(), runtime.timers.now()};
  give_up(failed);
}

Task<bool> Call::find_session(const wire::Offer& theirs) {
  identity_ = theirs.identity.value_or(wire::Identity{});
  if (!identity_.redials()) co_return true;
  set_step("looking for the session that it would resume");
  if (!key_ && !options().key_file.keys.empty() &&
      engine().peers().has_proved_key(identity_.secret)) {
    refuse_over_key(KeyExchange::key_dropped());
  }
  for (;;) {
    const session::Way way = must(engine().peers().make_way(identity_));
    if (way != session::Way::fencing) co_return way == session::Way::clear;
    co_await pause(std::chrono::microseconds{200});
  }
}

void Call::expect(const wire::Dialect& dialect) const {
  if (redials() && !dialect.resumes()) throw SessionGone{"another process has its address"};
}

progress::Unlocked Call::unlocked() const { return manager_.loop().unlocked(); }

Result<std::shared_ptr<const verbs::PortTable>> Call::read_ports() const {
  return engine().adapters().ports(manager_.loop().aside());
}

void Call::refresh_ports() const { engine().adapters().refresh_ports(manager_.loop().aside()); }

std::optional<Error> Call::ports_down() const {
  const auto table = read_ports();
  if (!table || !(*table)->has_inactive_port()) return std::nullopt;
  const auto usable = verbs::usable_ports(**table, options());
  return usable ? std::nullopt : std::optional{usable.error()};
}

bool Call::waits_for_port() {
  obstacle_ = ports_down();
  if (obstacle_) set_step("waiting for a port to come up");
  return obstacle_.has_value();
}

Task<> Call::await_turn() {
  const Duration wait = manager_.turnstile_.take_turn(engine().runtime().timers.now(), options());
  if (wait == Duration{}) co_return;
  set_step("waiting for its turn");
  excused_ += wait;
  co_await pause(wait);
}

void Call::admit() { must(manager_.admit(*this)); }

Task<Status> Call::on_worker(std::function<Status()> work) {
  return connect::on_worker(manager_.path_workers(), std::move(work));
}

Task<> Call::pause(Duration length) {
  Delay delay{engine().runtime().timers, length};
  co_await delay;
}

// The job has the link meanwhile, since the call may end first.
Task<Status> Call::command(std::unique_ptr<link::Link>* link,
                           std::function<Status(adapter::QueuePair&)> work) {
  const auto lent = std::make_shared<std::unique_ptr<link::Link>>(std::move(*link));
  const Timers& timers = engine().runtime().timers;
  const Instant asked = excused_since_.emplace(timers.now());
  Task<Status> job = on_worker([lent, work] { return work((*lent)->queue_pair()); });
  Status done = co_await job;
  excused_since_.reset();
  // A time-out is the peer's doing: its GID cannot be reached.
  if (done || done.error().code != Errc::timed_out) excused_ += timers.now() - asked;
  *link = std::move(*lent);
  co_return done;
}

Task<std::unique_ptr<link::Link>> Call::create_link(std::shared_ptr<adapter::Adapter> adapter) {
  auto link = must(link::Link::reserve(std::move(adapter), engine().runtime()));
  link->report_to(link_watch_);
  Task<Status> created = command(&link, &adapter::QueuePair::create);
  must(co_await created);
  must(link->enlist(engine().requests()));
  co_return link;
}

Task<std::unique_ptr<link::Link>> Call::initialise(std::unique_ptr<link::Link> link,
                                                   verbs::Transition init) {
  Task<Status> moved = command(&link, [init](adapter::QueuePair& queue_pair) {
    return verbs::apply(queue_pair.handle(), init);
  });
  must(co_await moved);
  must(link->queue_pair().post_receives());
  co_return link;
}

Task<std::unique_ptr<link::Link>> Call::connect_link(std::unique_ptr<link::Link> link,
                                                     std::function<Status(ibv_qp&)> connect) {
  set_step("connecting the queue pair");
  const auto work = [connect](adapter::QueuePair& queue_pair) {
    return connect(queue_pair.handle());
  };
  for (;;) {
    // On RoCE the kernel waits a second for the peer's MAC address, which is one try of ARP.
    Task<Status> tried = command(&link, work);
    const Status connected = co_await tried;
    if (connected || connected.error().code != Errc::timed_out) {
      must(connected);
      co_return link;
    }
    set_step("looking for the peer's GID (can it be reached from this port?)");
    co_await pause();
  }
}

void Call::establish(std::unique_ptr<link::Link> link, const wire::Dialect& dialect,
                     const verbs::Port& port, session::Addressing addressing) {
  if (state_ == State::over) give_up(failure(Errc::cancelled, "the call is over"));
  if (!is_vouched_for(options(), remote_.address, key_) ||
      (!session_ && !is_allowed(options(), remote_.address))) {
    give_up(failure(Errc::not_permitted, "the options have just changed, and now shut it out"));
  }
  protocol::Connection connection{std::move(link), dialect,    link::PortFacts::of(port), remote_,
                                  identity_,       addressing, turned_away_at_,           key_};
  if (session_) {
    manager_.on_established(*this);
    engine().peers().on_dialed(*session_, std::move(connection));
  } else {
    session_ = must(engine().peers().on_accepted(std::move(connection)));
    manager_.on_established(*this);
  }
}

// A port that is down may lack its address, or the GID by which rdma_cm finds it.
Status Transport::listen(const SocketAddress& local) {
  Status listening = add_listener(local, Absence::error);
  if (listening || local.is_wildcard()) return listening;
  const Errc code = listening.error().code;
  if (code != Errc::address_unavailable && code != Errc::no_device) return listening;
  const auto ports = manager_.engine().adapters().ports();
  if (!ports || !(*ports)->has_inactive_port()) return listening;
  manager_.engine().runtime().log.write(LogLevel::warning,
                                        "{}; waiting for the address, since a port is down",
                                        listening.error().message);
  return add_listener(local, Absence::awaited);
}

}  // namespace sluice::connect
