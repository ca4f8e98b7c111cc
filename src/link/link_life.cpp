// A link's opening, its liveness and its end.
#include <algorithm>
#include <utility>

#include "link/link.hpp"
#include "verbs/status.hpp"

namespace sluice::link {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestFarewell = 500ms;
constexpr Duration kLongestDrain = 100ms;
constexpr Duration kBeatWithSpare = 500ms;

// Soft-RoCE sends all that is in flight again when one packet is out of order or an acknowledgement
// is late, and on a slow wire the repeats then make the next one late.
std::size_t bulk_limit_on(const verbs::Device& device, const Options& options) {
  return device.is_soft_roce() ? std::min(options.bulk_limit, 128 * kKiB) : options.bulk_limit;
}

}  // namespace

Result<std::unique_ptr<Link>> Link::reserve(std::shared_ptr<adapter::Adapter> adapter,
                                            Runtime& runtime) {
  auto link = std::make_unique<Link>(std::move(adapter), runtime);
  const verbs::SendLimits wanted{runtime.options.send_window, WorkRequest::kMostPieces,
                                 WorkRequest::kMostInlineBytes};
  return link->queue_pair_.reserve(wanted).map([&] { return std::move(link); });
}

Status Link::enlist(RequestPool& requests) {
  return queue_pair_.enlist().map([&] { sends_.emplace(queue_pair_, requests, runtime_); });
}

Link::Link(std::shared_ptr<adapter::Adapter> adapter, Runtime& runtime)
    : runtime_{runtime},
      queue_pair_{std::move(adapter), *this},
      beat_{[this] { on_beat(); }},
      deadline_{[this] { on_deadline(); }} {}

// The adapter may die with the queue pair, so leave its lists first.
Link::~Link() {
  flush_hook.unlink();
  turn_hook.unlink();
}

void Link::report_to(StillbirthWatch& watch) {
  watch.hook.unlink();
  watches_.push_back(watch);
}

Status Link::open(LinkOwner& owner, const wire::Dialect& dialect, const Manners& manners, Role role,
                  const PortFacts& port) {
  if (error_) return Failure{*error_};
  if (runtime_.log.shows(LogLevel::debug)) trace_.start(runtime_.timers);
  move_to(LinkState::open);
  owner_ = &owner;
  dialect_ = dialect;
  credits_ = Credits{manners.credits};
  farewell_ = Farewell{manners.parting};
  port_ = port.number;
  bulk_limit_ = bulk_limit_on(adapter().device(), runtime_.options);
  largest_write_bytes_ = static_cast<std::uint32_t>(std::min<std::size_t>(
      bulk_limit_ / 4, port.largest_write_bytes == 0 ? UINT32_MAX : port.largest_write_bytes));
  if (adapter().device().is_iwarp()) {
    first_word_ = role == Role::connector ? FirstWord::ours : FirstWord::theirs;
  }
  if (dialect.peer_answers_reads) best_probe_ = verbs::Feature::empty_read;
  start_first_beat();
  flush_soon();
  return {};
}

void Link::move_to(LinkState next) {
  SLUICE_ASSERT(may_move(state_, next));
  state_ = next;
}

Duration Link::beat_period() const {
  const Duration usual = runtime_.options.peer_timeout / Liveness::kBeatsPerTimeout;
  return has_spare_ ? std::min(usual, kBeatWithSpare) : usual;
}

void Link::start_beat() { runtime_.timers.start_on_beat(beat_, beat_period()); }

void Link::set_has_spare(bool has_spare) {
  const Duration before = beat_period();
  has_spare_ = has_spare;
  if (is_open() && beat_period() < before) start_beat();
}

// Falling in with the other links' beats can stretch the first by half. A session that pauses has
// no time to spare for that, so such a beat is split in two.
void Link::start_first_beat() {
  const Duration period = beat_period();
  const Duration to_next = period - runtime_.timers.now().time_since_epoch() % period;
  if (dialect_.resumes() && to_next <= period / 2) {
    runtime_.timers.start(beat_, (to_next + period) / 2);
  } else {
    start_beat();
  }
}

void Link::on_beat() {
  // An iWARP acceptor may not probe before it is spoken to, so it has only the deadline.
  const std::optional<Liveness::Silence> silence = liveness_.on_beat(
      {.answer_due = first_word_ == FirstWord::theirs || window().completion_due(),
       .peer_oversubscribes = dialect_.peer_oversubscribes,
       .has_credits = credits_.allow(Priority::data),
       .operations_wait = owner_->has_open_operations(),
       .replaceable = dialect_.resumes()});
  if (silence) {
    const auto [beats, may_be_stopped] = *silence;
    on_error(make_error(Errc::timed_out, "the peer's adapter has not answered for {} ms; {}{}",
                        in_ms(beat_period() * beats),
                        may_be_stopped ? "the peer is stopped with its buffers full, " : "",
                        verbs::kCausesOfSilence),
             may_be_stopped ? Blame::path_or_stopped_peer : Blame::path);
    return;
  }
  start_beat();
  stalls_.settle(runtime_);
  sends_->restore_shape();
  if (liveness_.probe_due()) flush_soon();
}

// With nowhere else to go it is better to wait for the port. But Soft-RoCE may never send again
// what was unacknowledged, and a new queue pair is quicker than the deadline.
void Link::on_port_down(std::uint8_t port) noexcept {
  if (!is_open() || port != port_ || !dialect_.resumes()) return;
  if (dialect_.rails || (adapter().device().is_soft_roce() && !sends_->idle())) {
    on_error({Errc::network_down, "its port went down"}, Blame::path);
  }
}

bool Link::confirm() {
  if (!is_open() || !liveness_.has_unconfirmed_message()) return true;
  liveness_.set_probe_due(!window().completion_due());
  flush_soon();
  return false;
}

void Link::probe() {
  if (probe_kind() == verbs::Feature::none) return;
  liveness_.set_probe_due(true);
  flush_soon();
}

void Link::close() {
  if (!is_open()) return;
  move_to(LinkState::closing);
  farewell_.on_closed_here();
  beat_.stop();
  runtime_.timers.start(deadline_,
                        first_word_ == FirstWord::theirs ? Duration{} : kLongestFarewell);
  flush_soon();
}

void Link::on_goodbye() {
  farewell_.on_goodbye();
  close();
  flush_soon();
}

void Link::finish_closing_if_done() {
  if (farewell_.complete(sends_->settled()))
    on_error({Errc::reset, "the connection was closed"}, Blame::session);
}

void Link::on_error(const Error& error, Blame blame) noexcept {
  if (owner_ != nullptr) owner_->on_stopped(error, blame);
  if (!error_) begin_to_drain(error, blame);
  if (queue_pair_.awaits_stop() && puts_memory_at_stake()) {
    queue_pair_.stop();
    runtime_.timers.start(deadline_, longest_drain());
  }
}

void Link::begin_to_drain(const Error& error, Blame blame) noexcept {
  error_ = error;
  runtime_.timers.start(deadline_, {});
  // A queue pair that is still being connected belongs to its handshake, and open() will refuse.
  state_ = state_ == LinkState::connecting ? LinkState::stillborn : LinkState::draining;
  if (state_ == LinkState::stillborn) return;

  queue_pair_.condemn(is_path_fault(error) ? Blame::path : blame);
  sends_->stop();
  beat_.stop();
  turn_hook.unlink();
  stalls_.set(Stall::none, runtime_);
}

// Transfers count on their link stopping at once. A link with none waits for the firmware without
// the lock, so that a crowd which leaves does not hold up those who stay.
bool Link::puts_memory_at_stake() const {
  return owner_->has_open_operations() || adapter().failed();
}

// Destroying it too early would lose the shared buffers that it has begun to fill.
Duration Link::longest_drain() const {
  const bool will_go_quiet =
      queue_pair_.shares_receives() && !adapter().failed() && !adapter().device().is_soft_roce();
  return will_go_quiet ? kLongestDrain : Duration{};
}

void Link::on_quiet() noexcept {
  if (owner_ == nullptr) return;
  // Only a queue pair in error goes quiet; the completion that says why may still be unpolled.
  queue_pair_.adapter().poll_all();
  on_error({Errc::reset, "the queue pair went into its error state"}, Blame::path);
  queue_pair_.on_quiet();
  runtime_.timers.start(deadline_, {});
}

void Link::on_deadline() {
  if (state_ == LinkState::closing) {
    on_error({Errc::reset, "the connection was closed"}, Blame::session);
    return;
  }
  SLUICE_ASSERT(error_.has_value());
  if (state_ == LinkState::stillborn) {
    if (!watches_.empty()) take_front(watches_).action(*error_);
    return;
  }
  if (queue_pair_.awaits_stop()) {
    queue_pair_.stop_aside(runtime_.timers);
    // It is running if another thread has seen the queue pair go quiet meanwhile.
    if (!deadline_.running()) runtime_.timers.start(deadline_, longest_drain());
    return;
  }
  queue_pair_.adapter().poll_all();  // What arrived whole is still delivered.
  if (!puts_memory_at_stake()) queue_pair_.destroy_aside(runtime_.timers);
  Ending ending{*error_, farewell_.begun()};
  if (farewell_.begun_by_peer()) ending.error = {Errc::reset, "the peer said goodbye"};
  owner_->on_ended(ending);
}

}  // namespace sluice::link
