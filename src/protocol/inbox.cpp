#include "protocol/inbox.hpp"

#include <memory>

#include "base/uncancellable.hpp"
#include "protocol/inbound.hpp"
#include "protocol/peer.hpp"

namespace sluice::protocol {

Inbox::Inbox(Peer& peer, EngineContext& shared)
    : peer_{peer}, shared_{shared}, share_{peer, shared.shares, memory::PinUse::granting} {}

bool Inbox::claim(Operation& receive) {
  Arrival* const arrival =
      unclaimed_.empty() ? nullptr : unclaimed_.oldest(key_of_tag(receive.posting.tag));
  if (arrival == nullptr) return false;
  if (arrival->payload_data != nullptr) {
    fill(receive, arrival->payload());
    discard(*arrival);
  } else if (const std::optional<Errc> failure = arrival->failure) {
    shared_.operations.fail(receive, *failure);
    discard(*arrival);
  } else {
    const wire::Request request{arrival->tag, arrival->id, arrival->bytes};
    discard(*arrival);
    if (peer_.session() == nullptr) {
      shared_.operations.fail(receive, Errc::reset);  // Its sender has left.
    } else if (const Status met = meet(receive, request); !met) {
      peer_.on_lost(Loss::session, met.error());
    }
  }
  shrink_tables();
  return true;
}

void Inbox::refuse_too_large(Operation& receive, std::size_t bytes) {
  const Uncancellable uncancellable;
  log_too_large(receive, bytes);
  shared_.operations.fail(receive, Errc::message_too_large);
}

[[gnu::always_inline]] inline void Inbox::fill(Operation& receive, wire::Bytes payload) {
  if (payload.size() > receive.posting.buffers.bytes()) [[unlikely]] {
    refuse_too_large(receive, payload.size());
    return;
  }
  receive.posting.buffers.scatter(payload);
  shared_.operations.succeed(receive, payload.size());
}

// If it cannot, the receive has failed, and the link must: the sender would wait for ever.
Status Inbox::meet(Operation& receive, const wire::Request& request) {
  if (request.bytes > receive.posting.buffers.bytes()) log_too_large(receive, request.bytes);
  newest_met_ = request.id;
  if (Inbound* const begun = find_transfer(request.id)) {
    read_ahead_of(receive);  // First, so that its grant leaves before this message is copied.
    begun->take_receive(receive);
    return {};
  }
  Status started = attempt(
      [&] { peer_.adopt(std::make_unique<Inbound>(peer_, share_, transfers_, request, receive)); });
  if (started) {
    read_ahead_of(receive);
  } else {
    shared_.operations.fail(receive, started.error().code);
  }
  return started;
}

Inbound* Inbox::find_transfer(wire::TransferId id) {
  return static_cast<Inbound*>(transfers_.oldest(key_of(id)));
}

std::optional<session::Progress> Inbox::progress_of(wire::TransferId id) {
  const Inbound* const transfer = find_transfer(id);
  if (transfer == nullptr) return std::nullopt;
  return session::Progress{id, transfer->received_bytes()};
}

// So none is being read ahead yet.
bool Inbox::has_lone_transfer() {
  return transfers_.keys() == 1 && find_transfer(newest_met_) != nullptr;
}

// Several transfers keep the wire busy by themselves.
void Inbox::read_ahead_of(const Operation& receive) noexcept {
  const Arrival* const next = unclaimed_.oldest(key_of_tag(receive.posting.tag));
  if (next == nullptr || !next->by_id.is_linked() || !has_lone_transfer() ||
      !ReadAhead::is_worthwhile(shared_, *peer_.session(), receive, next->bytes)) {
    return;
  }
  static_cast<void>(attempt([&] {
    peer_.adopt(std::make_unique<Inbound>(peer_, share_, transfers_,
                                          wire::Request{next->tag, next->id, next->bytes},
                                          std::make_unique<ReadAhead>(shared_, next->bytes)));
  }));
}

void Inbox::log_too_large(const Operation& receive, std::size_t bytes) {
  shared_.runtime.log.write(
      LogLevel::warning, "{} sent {} bytes with tag {}, and the receive holds only {}",
      peer_.name(), bytes, receive.posting.tag, receive.posting.buffers.bytes());
}

bool Inbox::deliver(wire::Tag tag, wire::Bytes payload) {
  Operation* const receive = waiting_.take(key_of_tag(tag));
  if (receive != nullptr) [[likely]]
    fill(*receive, payload);
  return receive != nullptr;
}

Status Inbox::on_unclaimed(const wire::Eager& message) {
  // An empty message cannot be announced instead of sent, so it counts as an announcement.
  const auto kind =
      message.payload.empty() ? wire::Backlog::announcements : wire::Backlog::payloads;
  return keep(kind, message.tag, message.payload).map([&](Arrival* arrival) {
    unclaimed_.push(*arrival, key_of_tag(message.tag));
  });
}

Status Inbox::on_unexpected(const wire::Unexpected& message) {
  if (peer_.unwanted) return {};  // It crossed with the dropping of its address.
  return keep(wire::Backlog::unexpected, message.tag, message.payload).map([&](Arrival* arrival) {
    shared_.mailroom.queue_unexpected(*arrival);
    peer_.time_request(message.tag);
  });
}

Result<Arrival*> Inbox::keep(wire::Backlog kind, wire::Tag tag, wire::Bytes payload) {
  if (Status obeyed = check_hold(kind); !obeyed) return forward_failure(obeyed);
  return &shared_.mailroom.keep(peer_, kind, tag, payload);
}

Status Inbox::check_hold(wire::Backlog kind) const {
  if (!peer_.session()->peer_knew_of_hold(kind)) return {};
  return failure(Errc::protocol, "the peer went on sending what it was told to hold back");
}

Status Inbox::on_request(const wire::Request& request) {
  const std::uint64_t id = key_of(request.id);
  if (announced_.oldest(id) != nullptr || transfers_.oldest(id) != nullptr) {
    return failure(Errc::protocol, "the peer announced one transfer twice");
  }
  if (Operation* receive = waiting_.take(key_of_tag(request.tag))) {
    return meet(*receive, request);
  }
  return check_hold(wire::Backlog::announcements).map([&] {
    Arrival& arrival = shared_.mailroom.keep(peer_, request);
    unclaimed_.push(arrival, key_of_tag(request.tag));
    announced_.push(arrival, id);
    if (has_lone_transfer()) read_ahead_of(find_transfer(newest_met_)->receive());
  });
}

Status Inbox::on_done(const wire::Done& done, const session::Carrier& carrier) {
  if (Inbound* const transfer = find_transfer(done.id)) return transfer->on_done(carrier);
  if (carrier.rail.is_side()) return {};  // An abort on the main link has overtaken it.
  return peer_.session()->on_stray_done();
}

// An id that is unknown belongs to a transfer that has ended here already.
void Inbox::on_abort(const wire::Abort& abort) {
  if (Inbound* const transfer = find_transfer(abort.id)) transfer->on_abort(abort.reason);
  Arrival* const arrival = announced_.oldest(key_of(abort.id));
  if (arrival == nullptr) return;
  // Only a caller that has cancelled a message expects the next one to take its place.
  if (abort.reason == wire::StopReason::cancelled) {
    discard(*arrival);
  } else {
    announced_.erase(*arrival);
    arrival->failure = code_for(abort.reason);
  }
  shrink_tables();
}

void Inbox::discard(Arrival& arrival) {
  unclaimed_.erase(arrival);
  announced_.erase(arrival);
  shared_.mailroom.discard(arrival);
}

void Inbox::fail_waiting(Errc code) {
  waiting_.clear([&](Operation& receive) { shared_.operations.fail(receive, code); });
}

void Inbox::discard_unclaimed() {
  unclaimed_.clear([&](Arrival& arrival) { discard(arrival); });
  shrink_tables();
}

void Inbox::shrink_tables() {
  unclaimed_.shrink_if_empty();
  announced_.shrink_if_empty();
}

void Inbox::on_departed() {
  peer_.backlog().on_departed(*this);
  BacklogBudgets& budgets = shared_.mailroom.budgets();
  for (std::size_t kind = 0; kind < budgets.size(); ++kind) {
    while (Inbox* const loser = budgets[kind].departed_in_excess()) {
      loser->forfeit(static_cast<wire::Backlog>(kind));
    }
  }
}

// Payloads and announcements go together, or a later message would meet an earlier one's receive.
void Inbox::forfeit(wire::Backlog kind) {
  const bool unexpected = kind == wire::Backlog::unexpected;
  shared_.runtime.log.write(LogLevel::warning,
                            "dropped the messages that {} left behind: those of departed peers "
                            "are past {}, and nobody takes them",
                            peer_.name(), unexpected ? "unexpected_limit" : "unclaimed_limit");
  unexpected ? shared_.mailroom.discard_unexpected_from(peer_) : discard_unclaimed();
}

}  // namespace sluice::protocol
