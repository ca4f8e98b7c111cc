#include "link/send_queue.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace sluice::link {

SendQueue::SendQueue(adapter::QueuePair& queue_pair, RequestPool& pool, Runtime& runtime)
    : queue_pair_{queue_pair},
      device_{queue_pair.adapter().device()},
      pool_{pool},
      runtime_{runtime},
      window_{queue_pair.limits().depth, queue_pair.adapter().proven_depth()},
      most_pieces_{queue_pair.limits().pieces},
      doorbell_{device_.provider().doorbell},
      retry_timer_{[this] {
        paused_ = false;
        queue_pair_.adapter().flush_soon(queue_pair_.user());
      }} {
  inline_send_.opcode = IBV_WR_SEND;
  inline_send_.sg_list = &inline_piece_;
  inline_send_.num_sge = 1;
}

SendQueue::~SendQueue() {
  for (Requests* requests : {&staged_, &awaited_}) {
    while (!requests->empty()) release(requests->front());
  }
}

void SendQueue::stage_probe(verbs::Feature kind) {
  // A probe that is refused is dropped, so nothing may count on its completion.
  if (!staged_.empty()) staged_.back().signal();
  WorkRequest& request = stage();
  request.verbs.opcode = IBV_WR_RDMA_WRITE;
  if (kind == verbs::Feature::empty_read) {
    // iWARP providers send the first entry whatever the count, and some adapters object to key 0.
    request.verbs.opcode = IBV_WR_RDMA_READ;
    request.verbs.num_sge = 1;
    request.verbs.wr.rdma.rkey = request.pieces[0].lkey = 1;
  }
  request.signal();
}

void SendQueue::await_writes(Ticket& ticket) {
  for (Requests* requests : {&staged_, &awaited_}) {
    const auto newest = std::find_if(requests->rbegin(), requests->rend(),
                                     [](const WorkRequest& each) { return each.bulk_bytes > 0; });
    if (newest == requests->rend()) continue;
    SLUICE_ASSERT(newest->ticket == nullptr);
    newest->ticket = &ticket;
    return;
  }
  ticket.on_retired();
}

Status SendQueue::post_staged(Tail tail) {
  while (staged_count_ > 0 && !paused_) {
    const std::uint32_t count = std::min(
        {staged_count_, window_.room(), queue_pair_.completion_room(window_.outstanding(), true)});
    if (count == 0) break;

    const Answer answer = ring(chain(count, tail));
    accept(count, answer.refused);
    if (answer.accepted()) continue;
    if (Status waiting = on_refused(answer); !waiting) return waiting;
  }
  return {};
}

Status SendQueue::keep_inline(wire::Bytes message, Answer answer) {
  WorkRequest* const request = stage_send(message.size());
  SLUICE_ASSERT(request != nullptr);
  std::memcpy(request->message_data(), message.data(), message.size());
  return on_refused(answer);
}

ibv_send_wr& SendQueue::chain(std::uint32_t count, Tail tail) {
  SLUICE_ASSERT(count > 0 && count <= staged_count_);
  const bool scarce = queue_pair_.completions().below_half_free(count);
  std::uint32_t run = window_.unsignalled();
  bool awaited = false;
  auto request = staged_.begin();
  for (std::uint32_t ahead = 1;; ++ahead) {
    request->sequence = window_.sequence(ahead);
    request->verbs.wr_id = work_id(request->sequence, verbs::feature_of(request->verbs));
    awaited = awaited || request->awaited();
    const bool last = ahead == count;
    if (scarce || (last && (awaited || tail == Tail::signalled)) ||
        window_.must_signal(ahead, ++run))
      request->signal();
    if (request->signalled()) {
      run = 0;
      awaited = false;
    }
    if (last) break;
    ibv_send_wr*& next = request->verbs.next;
    next = &(++request)->verbs;
  }
  request->verbs.next = nullptr;
  return staged_.front().verbs;
}

// Everything before the refused request is posted, and will run.
void SendQueue::accept(std::uint32_t count, const ibv_send_wr* refused) {
  std::uint32_t accepted = 0;
  for (; accepted < count && &staged_.front().verbs != refused; ++accepted) {
    WorkRequest& request = take_front(staged_);
    window_.on_posted(request.signalled());
    if (request.awaited()) {
      awaited_.push_back(request);
    } else {
      pool_.destroy(request);
    }
    refusals_in_a_row_ = 0;
  }
  staged_count_ -= accepted;
  queue_pair_.account_for(window_.outstanding());
  runtime_.counters[Counter::work_requests] += accepted;
  runtime_.counters.raise(Counter::peak_window, window_.outstanding());
}

// Providers do not agree on codes, and most use one for both "full" and "too large", so every
// refusal is met alike: with a smaller window, then with smaller requests, then with patience.
Status SendQueue::on_refused(Answer answer) {
  constexpr Duration kFirstPause = std::chrono::microseconds{50};
  constexpr unsigned kMostDoublings = 10;

  // They are in the ring, so they cannot be posted again, but nothing will run them.
  if (answer.refused == nullptr) {
    return failure(Errc::io, "the adapter took requests but did not start them (code {})",
                   answer.code);
  }
  ++runtime_.counters[Counter::refusals];
  window_.on_refused();
  staged_.front().signal();  // The tail that was to signal for the accepted part is not posted.
  if (window_.completion_due()) {
    paused_ = true;
    return {};
  }
  const Instant now = runtime_.timers.now();
  if (refusals_in_a_row_++ == 0) {
    first_refusal_ = now;
    return {};
  }
  // Some providers refuse all that is posted to a failed queue pair, which no feature is to blame
  // for.
  if (verbs::has_failed(queue_pair_.handle())) {
    return failure(Errc::reset, "the queue pair went into its error state");
  }
  const Result<bool> simpler = simplify();
  if (!simpler) return forward_failure(simpler);
  if (*simpler) return {};

  const ibv_send_wr& request = staged_.front().verbs;
  if (now - first_refusal_ >= runtime_.options.peer_timeout) {
    return failure(Errc::no_buffers,
                   "ibv_post_send refused a request for {} ms (code {}, opcode {}, {} outstanding)",
                   in_ms(now - first_refusal_), answer.code, static_cast<int>(request.opcode),
                   window_.outstanding());
  }
  paused_ = true;
  runtime_.timers.start(retry_timer_,
                        kFirstPause * (1U << std::min(refusals_in_a_row_, kMostDoublings)));
  return {};
}

// Returns whether the refused request is simpler now, or gone.
Result<bool> SendQueue::simplify() {
  using enum verbs::Feature;
  WorkRequest& request = staged_.front();
  const verbs::Feature feature = verbs::feature_of(request.verbs);
  device_.drop(feature, "ibv_post_send refused it");
  switch (feature) {
    case invalidate:  // The peer can revoke its window itself.
      request.verbs.opcode = IBV_WR_SEND;
      request.verbs.invalidate_rkey = 0;
      return true;
    case inline_data:
      return move_out_of_line(request);
    case empty_write:
    case empty_read:
      release(request);
      --staged_count_;
      refusals_in_a_row_ = 0;
      queue_pair_.adapter().flush_soon(queue_pair_.user());  // No completion will free its slot.
      return true;
    case window:  // Its key is in a grant already.
      return failure(Errc::io, "the adapter refuses to bind or close a memory window");
    case none:
      break;
  }
  if (request.verbs.num_sge <= 1) return false;
  most_pieces_ = std::min(most_pieces_, static_cast<std::uint32_t>(request.verbs.num_sge) / 2);
  split(request);
  return true;
}

bool SendQueue::move_out_of_line(WorkRequest& send) {
  send.buffer = queue_pair_.adapter().take_reserve_buffer(queue_pair_.user());
  if (send.buffer == nullptr) return false;
  ibv_sge& piece = send.pieces[0];
  std::memcpy(send.buffer->data, send.inline_bytes.data(), piece.length);
  piece.addr = reinterpret_cast<std::uintptr_t>(send.buffer->data);
  piece.lkey = send.buffer->whole.lkey;
  send.verbs.send_flags &= ~unsigned{IBV_SEND_INLINE};
  return true;
}

// The first pieces become a request of their own, in front of the rest.
void SendQueue::split(WorkRequest& write) {
  WorkRequest& front = stage();
  staged_.splice(staged_.iterator_to(write), staged_, staged_.iterator_to(front));
  const std::span pieces{write.pieces.data(), static_cast<std::size_t>(write.verbs.num_sge)};
  for (const ibv_sge& piece : pieces.first(most_pieces_)) {
    front.pieces.at(static_cast<std::size_t>(front.verbs.num_sge++)) = piece;
    front.bulk_bytes += piece.length;
  }
  front.verbs.opcode = IBV_WR_RDMA_WRITE;
  front.verbs.wr.rdma = write.verbs.wr.rdma;

  std::shift_left(pieces.begin(), pieces.end(), most_pieces_);
  write.verbs.num_sge -= front.verbs.num_sge;
  write.verbs.wr.rdma.remote_addr += front.bulk_bytes;
  write.bulk_bytes -= front.bulk_bytes;
}

void SendQueue::on_completed(std::uint32_t sequence) {
  window_.on_completed(sequence);
  queue_pair_.account_for(window_.outstanding());
  paused_ = false;
  while (!awaited_.empty() && window_.is_retired(awaited_.front().sequence)) {
    Ticket* const ticket = awaited_.front().ticket;
    release(awaited_.front());
    if (ticket != nullptr) ticket->on_retired();
  }
}

void SendQueue::release(WorkRequest& request) {
  if (request.buffer != nullptr) {
    queue_pair_.adapter().give_send_buffer(queue_pair_.user(), *request.buffer);
  }
  bulk_bytes_ -= request.bulk_bytes;
  pool_.destroy(request);
}

}  // namespace sluice::link
