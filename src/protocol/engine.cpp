#include "protocol/engine.hpp"

#include <algorithm>
#include <utility>

#include "memory/lock_limit.hpp"
#include "session/resumable_session.hpp"

namespace sluice::protocol {
namespace {

constexpr Duration kTrimPeriod = std::chrono::seconds{2};

}  // namespace

Engine::Engine(const Clock& clock, Executor& executor, Options options, Log::Sink sink)
    : runtime_{clock, std::move(options), std::move(sink)},
      heap_{std::max(memory::wanted_pin_limit(runtime_.options), memory::PinBudget::kLeastLimit)},
      shared_{runtime_, heap_, adapters_, executor,
              [this](const Error& error) { peers_.fail_all(error); }} {}

// Links and transfers see to their own trouble. What gets this far could have touched any of them.
void Engine::run_or_fail_all(auto&& step) noexcept {
  if (const Status done = attempt(step); !done) peers_.fail_all(done.error());
  adapters_.prune();
}

// Completions first: a deadline must not pass over an answer that is already here.
void Engine::run_timers(Duration longest, Timers::Aside aside) noexcept {
  const auto deadline = runtime_.timers.next_deadline();
  if (!deadline || *deadline > runtime_.timers.now()) return;
  run_or_fail_all([&] {
    adapters_.for_each(&adapter::Adapter::poll_all);
    runtime_.timers.run_due(longest, std::move(aside));
    adapters_.poll();
  });
}

void Engine::take_device_events() noexcept {
  const std::uint64_t port_events = runtime_.counters[Counter::port_events];
  run_or_fail_all([&] { adapters_.for_each(&adapter::Adapter::take_device_events); });
  if (runtime_.counters[Counter::port_events] != port_events) adapters_.refresh_ports_soon();
}

void Engine::cancel(Operation& operation) {
  Peer& peer = *operation.peer;
  // A goodbye tells the peer at once, even where no socket is kept open to show a reset.
  if (forceful_ && peer.session() != nullptr) peer.session()->close();
  peer.cancel(operation);
}

void Engine::close_context(ContextId context) {
  shared_.operations.for_each([&](Operation& operation) {
    if (operation.posting.context != context || std::exchange(operation.orphaned, true)) return;
    if (operation.finished) {
      shared_.operations.close(operation);
    } else if (operation.posting.kind == Kind::receive) {
      operation.peer->cancel(operation);
    }
  });
  move_to_copies(context);
}

void Engine::for_each_orphan(ContextId context, auto&& visit) {
  shared_.operations.for_each([&](Operation& operation) {
    if (operation.posting.context == context && operation.orphaned) visit(operation);
  });
}

// Cancelling such a send alone would hand the next one with its tag to its receive.
void Engine::move_to_copies(ContextId context) {
  for_each_orphan(context, [&](Operation& operation) {
    const bool is_tied = operation.transfer != nullptr && operation.transfer->is_tied_to_buffers();
    if (is_tied || !shared_.operations.uses_callers_memory(operation)) return;
    const Status copied = attempt([&] { shared_.operations.copy_buffers(operation); });
    if (!copied) operation.peer->on_lost(Loss::session, copied.error());
  });
}

bool Engine::uses_buffers_of(ContextId context) {
  bool any = false;
  for_each_orphan(context, [&](const Operation& operation) {
    any |= shared_.operations.uses_callers_memory(operation) ||
           (operation.transfer != nullptr && operation.transfer->is_copying_early());
  });
  return any;
}

void Engine::cancel_users_of_buffers(ContextId context) {
  for_each_orphan(context, [&](Operation& operation) {
    if (shared_.operations.uses_callers_memory(operation)) operation.peer->cancel(operation);
  });
}

bool Engine::has_unsent() {
  bool any = false;
  for (const Peer& peer : peers_) {
    // Elsewhere the goodbye follows all that was sent, and nothing better can be had.
    session::ResumableSession* const resumable = peer.resumable_session();
    any |= peer.has_unsent() || (resumable != nullptr && !resumable->confirm());
  }
  return any;
}

bool Engine::confirm_sends() {
  bool confirmed = true;
  for (const Peer& peer : peers_)
    confirmed &= peer.session() == nullptr || peer.session()->confirm();
  return confirmed;
}

void Engine::close_links() {
  for (Peer& peer : peers_) peer.close();
}

void Engine::fail_inherited() {
  const Error forked{Errc::reset, "the connection stayed with the parent process"};
  adapters_.fail_all(forked);  // First, or a link would wait for its adapter to go quiet.
  for (Peer& peer : peers_) {
    peer.stay_closed(forked.code);
    if (peer.state() != Peer::State::apart) peer.on_lost(Loss::session, forked);
  }
  run_timers();
}

Counters Engine::counters() const {
  Counters all = runtime_.counters;
  heap_.add_to(all);
  all[Counter::backlog_bytes] = shared_.mailroom.backlog_bytes();
  all[Counter::kept_bytes] = shared_.replay_budget.shares.held();
  return all;
}

Duration Engine::age_of(const Operation& operation) const {
  return kTrimPeriod * (std::max(shared_.operations.age_of(operation), Tick{1}) - 1);
}

Engine::Trim::Trim(Engine& engine)
    : engine_{engine}, timer_{[this] { engine_.scheduler().schedule(*this); }} {
  engine_.runtime_.timers.start(timer_, kTrimPeriod);
}

Job* Engine::Trim::plan() {
  engine_.adapters_.trim();
  engine_.mailroom().trim();
  return this;
}

void Engine::Trim::run() noexcept { engine_.heap_.trim(); }

void Engine::Trim::finish() {
  engine_.operations().tick();
  engine_.shared_.request_sampler.begin_period();
  engine_.runtime_.timers.start(timer_, kTrimPeriod);
}

}  // namespace sluice::protocol
