// A link's data path. Its opening, liveness and end are in link_life.cpp.
#include "link/link.hpp"

#include <utility>

#include "base/uncancellable.hpp"

namespace sluice::link {

void Link::write(BulkWrite& bulk) {
  SLUICE_ASSERT(!bulk.waiting() && !bulk.written());
  bulk_.push_back(bulk);
  flush_soon();
}

void Link::hold(wire::Holds holds) {
  credits_.hold(holds);
  flush_soon();
}

void Link::on_credit_request() {
  credits_.on_request();
  flush_soon();
}

void Link::flush() noexcept {
  if (!sends(state_) || first_word_ == FirstWord::theirs) return;
  stall_ = Stall::none;
  run_or_fail([&] {
    if (state_ == LinkState::open) [[likely]] {
      stage_waiting_work();
    } else {
      stage_farewell();
    }
    return post_staged();
  });
  if (state_ == LinkState::closing) finish_closing_if_done();
}

void Link::post_sent() noexcept {
  if (stalls_.current() != Stall::none) [[unlikely]] {
    flush_soon();
    return;
  }
  stall_ = Stall::none;
  run_or_fail([&] {
    // A caller that waits for each answer would never prove the queue deeper than 1, and so pay for
    // a completion with every message. A few empty writes behind its sends prove enough.
    if (window().next_proves_more() && probe_kind() == verbs::Feature::empty_write &&
        sends_->obstacle() == Stall::none) [[unlikely]] {
      sends_->stage_probe(verbs::Feature::empty_write);
    }
    return post_staged();
  });
}

void Link::keep_inline(wire::Bytes message, SendQueue::Answer answer) noexcept {
  const Uncancellable uncancellable;
  run_or_fail([&] { return sends_->keep_inline(message, answer); });
  flush_soon();
}

Status Link::post_staged() {
  const std::uint32_t posted_before = window().sequence(0);
  const verbs::Feature probe = probe_kind();
  const Tail tail = probe == verbs::Feature::none ? Tail::signalled : Tail::as_needed;
  if (Status posted = sends_->post(tail); !posted) [[unlikely]]
    return posted;
  // One was refused and dropped. By the next beat it would be too late for the promised deadline.
  if (probe_kind() != probe) [[unlikely]]
    liveness_.set_probe_due(true);
  if (stalls_.current() != Stall::none) {
    runtime_.counters[Counter::deferred_posts] += window().sequence(0) - posted_before;
  }
  wait_for(sends_->leftover());
  stalls_.set(stall_, runtime_);
  return {};
}

void Link::stage_waiting_work() {
  if (liveness_.probe_due()) [[unlikely]]
    liveness_.set_probe_due(!stage_probe());
  if (turn_ == Turn::bulk && stage_bulk()) turn_ = Turn::messages;
  for (bool message = true, bulk = true; message || bulk;) {
    message = message && stage_message();
    bulk = bulk && !bulk_.empty() && stage_bulk();
    if (message || bulk) turn_ = bulk ? Turn::messages : Turn::bulk;
  }
}

// Returns false if it must be tried again.
bool Link::stage_probe() {
  // A completion that is due anyway will tell as much.
  if (window().completion_due() && !only_reads_prove()) return true;
  if (const verbs::Feature kind = probe_kind(); kind != verbs::Feature::none) {
    if (!has_slot()) return false;
    sends_->stage_probe(kind);
  } else {
    if (!sends_->settled()) return true;  // What is staged will be signalled.
    // Both dialects take a credit message with no credit. It may find no buffer at a peer that has
    // stopped reading, and the adapter's retries then watch that peer. On iWARP it would be fatal.
    if (!credits_.allow(Priority::data) && sends_->device().is_iwarp()) return true;
    if (send_regardless(sizeof(wire::Header), bare(wire::Type::credit)) == nullptr) return false;
    liveness_.on_probe_staged_as_message();
  }
  ++runtime_.counters[Counter::probes];
  return true;
}

bool Link::stage_message() {
  if (owner_->send_next()) return true;
  if (!credits_.update_due() && first_word_ != FirstWord::ours) return false;
  if (send_regardless(sizeof(wire::Header), bare(wire::Type::credit)) == nullptr) return false;
  first_word_ = FirstWord::said;
  return true;
}

bool Link::stage_bulk() {
  if (bulk_.empty()) return false;
  BulkWrite& bulk = bulk_.front();
  const bool was_written = bulk.written();
  const std::optional<BulkWrite::Closing>& closing = bulk.closing();
  if (was_written && !closing) {  // It was abandoned.
    bulk_.pop_front();
    sends_->await_writes(bulk);
    return true;
  }
  WorkRequest* request = was_written ? stage_closing(*closing) : stage_write(bulk);
  if (request == nullptr) return false;
  if (!was_written && bulk.written() && closing) return true;  // The done message signals.

  if (bulk.written()) {
    request->ticket = &bulk;
    bulk_.pop_front();
    bulk.on_staged();
  }
  // Signalling well before the cap is reached keeps the pipe full.
  if (unsignalled_bulk_bytes_ >= bulk_limit_ / 4) {
    request->signal();
    unsignalled_bulk_bytes_ = 0;
  }
  return true;
}

WorkRequest* Link::stage_write(BulkWrite& bulk) {
  if (sends_->bulk_bytes() + largest_write_bytes_ > bulk_limit_) {
    return wait_for(Stall::bulk);
  }
  if (!has_slot()) return nullptr;
  WorkRequest& request = sends_->stage();
  bulk.cut(request, sends_->most_pieces(), largest_write_bytes_);
  sends_->count_bulk(request);
  trace_.note("staged a write of {} bytes to {:#x}", request.bulk_bytes,
              request.verbs.wr.rdma.remote_addr);
  unsignalled_bulk_bytes_ += request.bulk_bytes;
  return &request;
}

// The queue pair keeps order, so the done message needs no wait and no fence after the writes.
WorkRequest* Link::stage_closing(const BulkWrite::Closing& closing) {
  WorkRequest* request = send(wire::kDoneBytes, Priority::control,
                              [&](wire::Space space) { encode(space, wire::Done{closing.id}); });
  if (request != nullptr && closing.key_to_invalidate && sends_->device().sends_invalidations()) {
    request->verbs.opcode = IBV_WR_SEND_WITH_INV;
    request->verbs.invalidate_rkey = *closing.key_to_invalidate;
  }
  return request;
}

void Link::stage_farewell() {
  const Farewell::Word word = farewell_.last_word(credits_.allow(Priority::control));
  if (word == Farewell::Word::goodbye) {
    WorkRequest* goodbye = send(sizeof(wire::Header), Priority::control, bare(wire::Type::goodbye));
    if (goodbye == nullptr) return;
    goodbye->signal();
  } else if (word == Farewell::Word::probe && probe_kind() != verbs::Feature::none) {
    if (!has_slot()) return;
    sends_->stage_probe(probe_kind());
  }
  farewell_.on_staged();
}

void Link::on_sent(std::uint32_t sequence, verbs::Feature feature) noexcept {
  burst_ = 0;
  trace_.note("requests up to {} of {} completed", sequence, window().sequence(0));
  run_or_fail([&] {
    sends_->on_completed(sequence);
    return Status{};
  });
  if (feature == verbs::Feature::empty_read || !only_reads_prove()) {
    liveness_.on_heard();
    if (sends_->idle()) liveness_.on_confirmed();
  }
  flush_soon();
}

void Link::on_received(wire::Bytes message, std::optional<std::uint32_t> invalidated_key) noexcept {
  if (!delivers(state_) || message.size() < sizeof(wire::Header)) [[unlikely]] {
    on_unwelcome(message);
    return;
  }
  trace_.note("received a message of type {}, {} bytes",
              static_cast<std::size_t>(wire::type_of(message)), message.size());
  const bool was_waiting = first_word_ == FirstWord::theirs || gathering() ||
                           credits_.peer_holds().any() || stalls_.current() != Stall::none;
  if (was_waiting) [[unlikely]]
    flush_soon();

  const wire::Flow flow = wire::flow_of(message, dialect_);
  if (flow.serial != credits_.expected_serial()) [[unlikely]] {
    on_out_of_order(flow.serial);
    return;
  }
  const bool only_flow = wire::type_of(message) == wire::Type::credit;
  if (!credits_.on_message(flow, only_flow)) [[unlikely]] {
    refuse("the peer returned or spent credits that it did not have");
    return;
  }
  if (credits_.update_due()) [[unlikely]]
    flush_soon();
  // Probes that are messages never run out, so they must not hide that our own sends are stuck.
  if (!only_flow || !window().completion_due() || only_reads_prove()) [[likely]]
    liveness_.on_heard();
  first_word_ = FirstWord::said;
  burst_ = 0;
  // Nothing may be delivered after a message that was lost, or it would meet that one's receive.
  try {
    if (!owner_->on_arrival(message)) [[unlikely]]
      hand_on(message, invalidated_key);
  } catch (const std::exception&) {
    refuse(current_failure().value());
  }
}

void Link::hand_on(wire::Bytes message, std::optional<std::uint32_t> invalidated_key) {
  const Uncancellable uncancellable;
  if (const Status handled = owner_->on_message(message, invalidated_key); !handled) {
    refuse(handled.error());
  }
}

void Link::on_unwelcome(wire::Bytes message) {
  if (state_ == LinkState::refusing) return;  // Its first error stands, and so does the blame.
  if (message.size() < sizeof(wire::Header)) {
    refuse("the peer sent less than a message header");
  } else if (wire::type_of(message) == wire::Type::goodbye) {
    // An acceptor's goodbye can overtake the last word of its handshake.
    refuse({Errc::reset, "the peer said goodbye"});
  } else if (wire::type_of(message) == wire::Type::credit) {
    // So can its probe, where probes are messages.
    refuse({Errc::timed_out, "this process was too slow to finish the handshake"});
  } else {
    refuse("the peer sent before both sides were ready");
  }
}

// A reliable connection should rule it out, but Soft-RoCE repeats a send when acknowledgements are
// late. A done message that came twice would close a grant whose bytes have not arrived.
void Link::on_out_of_order(std::uint16_t serial) {
  if (!dialect_.resumes()) return refuse("the peer sent a message of an unknown type");
  refuse(make_error(Errc::io, "the adapter delivered message {} in place of {}", serial,
                    credits_.expected_serial()),
         Blame::path);
}

void Link::refuse(const char* breach) { refuse({Errc::protocol, breach}); }

void Link::refuse(const Error& error, Blame blame) {
  const Uncancellable uncancellable;
  on_error(error, blame);
  if (state_ == LinkState::draining) move_to(LinkState::refusing);
}

}  // namespace sluice::link
