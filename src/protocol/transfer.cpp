#include "protocol/transfer.hpp"

#include <algorithm>
#include <utility>

#include "protocol/peer.hpp"

namespace sluice::protocol {
namespace {

// With the link's drain after it, a cancel is reported within a second.
constexpr Duration kCancelPatience = std::chrono::milliseconds{500};

}  // namespace

Transfer::Transfer(Peer& peer, Share& share, const memory::BufferList& buffers, wire::TransferId id,
                   std::size_t bytes)
    : peer_{peer},
      shared_{peer.shared()},
      id_{id},
      bytes_{bytes},
      cursor_{buffers},
      share_{share},
      cancel_deadline_{[this] { on_cancel_overdue(); }} {}

Transfer::~Transfer() = default;

void Transfer::serve(Operation& operation) {
  SLUICE_ASSERT(operation_ == nullptr && !concluded());
  operation_ = &operation;
  operation.transfer = this;
}

void Transfer::cancel() {
  if (std::exchange(cancelled_, true)) return;
  shared_.runtime.timers.start(cancel_deadline_, kCancelPatience);
  if (!concluded()) try_to_cancel();
}

// One that only waits for its job gains nothing by the loss of the link.
void Transfer::on_cancel_overdue() {
  if (!concluded()) stop_waiting();
  if (peer_.session() == nullptr) return;
  peer_.session()->for_each_rail([this](const Rail& rail) {
    if (!depends_on(rail)) return;
    rail.fence({rail.is_side() ? Errc::cancelled : Errc::reset,
                "a transfer could not be cancelled any other way"});
  });
}

void Transfer::on_link_lost(const Rail& rail) {
  let_go_of(rail);
  stop_claiming();
  if (rail_ == &rail) lease_.reset();
  if (!concluded()) take_stock();
  schedule();
}

void Transfer::on_session_ended(const Rail& main, Errc code) {
  control_hook.unlink();
  let_go_of(main);
  conclude(code);
}

void Transfer::conclude(Errc outcome) {
  schedule();
  if (concluded()) return;
  outcome_ = outcome;
  stop_claiming();
  on_concluded();
}

std::optional<Transfer::Stretch> Transfer::claim_stretch(Rail& rail, Extent wanted,
                                                         Share::Cut cut) {
  SLUICE_ASSERT(!lease_ || rail_ == &rail);
  if (!rail.carries()) return std::nullopt;
  const bool was_waiting = waiter_.hook.is_linked();
  if (!lease_) lease_ = share_.enter(waiter_, wanted.bytes, cut, rail.port_name());
  if (!lease_) {
    if (!was_waiting) ++shared_.runtime.counters[Counter::share_waits];
    return std::nullopt;
  }
  rail_ = &rail;
  cursor_.seek(wanted.offset);
  return Stretch{cursor_, wanted.offset, std::min(wanted.bytes, lease_.get_deleter().bytes),
                 rail.domain()};
}

// The short chunks of a long buffer are registered as the whole would be, so that a bad one gives
// an error where a copy would fault.
std::size_t Transfer::copy_limit_on(const Rail& rail) const {
  const std::size_t limit = shared_.runtime.options.copy_limit;
  const bool is_one_long_run =
      bytes_ > limit && operation().posting.buffers.piece(0).size() >= bytes_;
  return is_one_long_run && rail.link()->dialect().rails ? 0 : limit;
}

Share::Lease Transfer::take_lease() {
  share_.note_pinned(lease_);
  return std::move(lease_);
}

// The last resort: a grant can be taken back only with its connection.
void Transfer::evict_silent_holder() {
  Peer* const holder = share_.other_silent_for(shared_.runtime.options.peer_timeout);
  if (holder == nullptr) return;
  holder->reset("it sat on lockable memory for peer_timeout_ms while other peers waited for some");
  shared_.scheduler.expect_memory();
}

std::optional<Errc> Transfer::wait_or_give_up(const Error& refusal, memory::PinUse use) {
  const bool shortage = refusal.code == Errc::no_memory || refusal.code == Errc::no_buffers;
  if (!shortage) {
    // A device that has failed registers nothing, though it may still answer questions.
    shared_.adapters.for_each(&adapter::Adapter::take_device_events);
    shared_.adapters.for_each(&adapter::Adapter::fail_if_dead);
  }
  // The loss of its link will either end it, or have it try again.
  if (concluded() || !rail_->carries()) return std::nullopt;
  if (refusal.code == Errc::no_buffers) lease_.reset();  // The peer's other transfers may fit.
  if (refusal.code == Errc::no_memory) evict_silent_holder();
  if (shortage && !hopeless(refusal) && shared_.scheduler.wait_for_memory(*this, use)) return {};
  const Errc code = give_up(refusal);
  return shortage || code == Errc::message_too_large ? Errc::no_memory : code;
}

Errc Transfer::give_up(const Error& error) {
  shared_.runtime.log.write(LogLevel::error, "a transfer of {} with {} failed: {}",
                            size_text(bytes_), peer_.name(), error.message);
  return error.code;
}

// Others' releases cannot help a transfer that the system has no room for. Time it from its own
// first refusal.
bool Transfer::hopeless(const Error& refusal) {
  if (refusal.code != Errc::no_buffers) return false;
  const Duration now = shared_.scheduler.shortage_time();
  if (!too_large_since_) too_large_since_ = now;
  return now - *too_large_since_ >= shared_.runtime.options.peer_timeout;
}

void Transfer::report_if_concluded() {
  if (!outcome_) return;
  lease_.reset();
  cancel_deadline_.stop();
  if (Operation* operation = std::exchange(operation_, nullptr)) {
    operation->transfer = nullptr;
    if (*outcome_ == Errc::none) {
      shared_.operations.succeed(*operation, bytes_);
    } else {
      shared_.operations.fail(*operation, cancelled_ ? Errc::cancelled : *outcome_);
    }
  }
  if (!control_hook.is_linked()) peer_.destroy(*this);
}

wire::StopReason reason_for(Errc code) {
  switch (code) {
    case Errc::cancelled:
      return wire::StopReason::cancelled;
    case Errc::message_too_large:
      return wire::StopReason::too_large;
    case Errc::no_memory:
      return wire::StopReason::no_memory;
    default:
      return wire::StopReason::failed;
  }
}

Errc code_for(wire::StopReason reason) {
  if (reason == wire::StopReason::abandoned) return Errc::cancelled;
  for (const Errc code : {Errc::cancelled, Errc::message_too_large, Errc::no_memory}) {
    if (reason_for(code) == reason) return code;
  }
  return Errc::io;
}

}  // namespace sluice::protocol
