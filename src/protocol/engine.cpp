#include "protocol/engine.hpp"

#include <algorithm>
#include <utility>

#include "memory/lock_limit.hpp"

namespace sluice::protocol {
namespace {

constexpr Duration kTrimPeriod = std::chrono::seconds{2};

}  // namespace

Engine::Engine(const Clock& clock, Options options, Log::Sink sink)
    : basics_{clock, std::move(options), std::move(sink)},
      heap_{std::max(memory::wanted_pin_limit(basics_.options), memory::PinBudget::kLeastLimit)} {}

// Completions first: a deadline must not pass over an answer that is already here.
void Engine::run_timers() {
  const auto deadline = basics_.timers.next_deadline();
  if (!deadline || *deadline > basics_.timers.now()) return;
  adapters_.for_each(&adapter::Adapter::poll_all);
  basics_.timers.run_due();
  poll();
  adapters_.prune();
}

void Engine::take_device_events() {
  adapters_.for_each(&adapter::Adapter::take_device_events);
  adapters_.prune();
}

void Engine::cancel(Operation& operation) {
  Peer& peer = *operation.peer;
  // A goodbye tells the peer at once, even where no socket is kept open to show a reset.
  if (forceful_ && peer.link() != nullptr) peer.link()->close();
  peer.cancel(operation);
}

// Sends go on, so that a program's last message still arrives.
void Engine::close_context(ContextId context) {
  commons_.operations.for_each([&](Operation& operation) {
    if (operation.posting.context != context) return;
    operation.orphaned = true;
    if (operation.finished) {
      commons_.operations.close(operation);
    } else if (operation.posting.kind == Kind::receive) {
      operation.peer->cancel(operation);
    }
  });
}

bool Engine::has_unsent() {
  return std::any_of(peers_.begin(), peers_.end(), std::mem_fn(&Peer::has_unsent));
}

bool Engine::confirm_sends() {
  bool confirmed = true;
  for (const Peer& peer : peers_) confirmed &= peer.link() == nullptr || peer.link()->confirm();
  return confirmed;
}

void Engine::close_links() {
  for (Peer& peer : peers_) peer.close();
}

void Engine::fail_inherited() {
  const Error forked{Errc::reset, "the connection stayed with the parent process"};
  for (Peer& peer : peers_) {
    peer.stay_closed(forked.code);
    if (peer.has_session()) peer.on_lost(forked);
  }
  adapters_.fail_all(forked);
  run_timers();
}

Counters Engine::counters() const {
  Counters all = basics_.counters;
  heap_.add_to(all);
  all[Counter::backlog_bytes] = commons_.mailroom.backlog_bytes();
  return all;
}

Engine::Trim::Trim(Engine& engine)
    : engine_{engine}, timer_{[this] { engine_.chores().schedule(*this); }} {
  engine_.basics_.timers.start(timer_, kTrimPeriod);
}

bool Engine::Trim::plan() {
  engine_.adapters_.trim();
  engine_.mailroom().trim();
  return true;
}

void Engine::Trim::work() noexcept try {
  engine_.heap_.trim();
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): next time, then.
}

void Engine::Trim::finish() { engine_.basics_.timers.start(timer_, kTrimPeriod); }

}  // namespace sluice::protocol
