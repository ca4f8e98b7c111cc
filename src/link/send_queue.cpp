#include "link/send_queue.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace sluice::link {

SendQueue::SendQueue(adapter::QueuePair& queue_pair, RequestPool& pool, Basics& basics)
    : queue_pair_{queue_pair},
      pool_{pool},
      basics_{basics},
      window_{queue_pair.limits().depth, queue_pair.adapter().proven_depth()},
      shape_{queue_pair.limits()},
      retry_timer_{[this] {
        paused_ = false;
        queue_pair_.adapter().flush_soon(queue_pair_.user());
      }} {}

SendQueue::~SendQueue() {
  for (Requests* requests : {&staged_, &awaited_}) {
    while (!requests->empty()) release(requests->front());
  }
}

WorkRequest& SendQueue::stage_probe() {
  WorkRequest& request = stage();
  request.verbs.opcode = IBV_WR_RDMA_WRITE;
  request.verbs.wr.rdma = {};
  request.signal();
  return request;
}

Status SendQueue::post() {
  while (staged_count_ > 0 && !paused_) {
    const std::uint32_t count = std::min(
        {staged_count_, window_.room(), queue_pair_.completion_room(window_.outstanding(), true)});
    if (count == 0) break;

    const Answer answer = ring(chain(count));
    accept(count, answer.refused);
    if (answer.accepted()) continue;
    if (Status waiting = on_refused(answer); !waiting) return waiting;
  }
  return {};
}

Status SendQueue::keep_inline(wire::Bytes message, Answer answer) {
  std::ranges::copy(message, stage_send(message.size())->message_data());
  return on_refused(answer);
}

ibv_send_wr& SendQueue::chain(std::uint32_t count) {
  const bool scarce = queue_pair_.completions().scarce(count);
  std::uint32_t run = window_.unsignalled();
  bool awaited = false;
  auto request = staged_.begin();
  for (std::uint32_t ahead = 1;; ++ahead) {
    request->sequence = window_.sequence(ahead);
    request->verbs.wr_id = work_id(request->sequence);
    awaited = awaited || request->awaited();
    const bool last = ahead == count;
    if (scarce || (last && awaited) || window_.must_signal(ahead, ++run)) request->signal();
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
  basics_.counters[Counter::work_requests] += accepted;
  basics_.counters.raise(Counter::peak_window, window_.outstanding());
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
  ++basics_.counters[Counter::refusals];
  window_.on_refused();
  staged_.front().signal();  // The tail that was to signal for the accepted part is not posted.
  if (window_.completion_due()) {
    paused_ = true;
    return {};
  }
  const Instant now = basics_.timers.now();
  if (refusals_in_a_row_++ == 0) {
    first_refusal_ = now;
    return {};
  }
  if (simplify()) return {};

  const ibv_send_wr& request = staged_.front().verbs;
  const bool binding = request.opcode == IBV_WR_BIND_MW;
  if (binding) queue_pair_.adapter().domain()->distrust_windows();
  if (now - first_refusal_ >= basics_.options.peer_timeout) {
    return failure(Errc::no_buffers,
                   "ibv_post_send refused a request for {} ms (code {}, opcode {}, {} outstanding)",
                   in_ms(now - first_refusal_), answer.code, static_cast<int>(request.opcode),
                   window_.outstanding());
  }
  paused_ = true;
  basics_.timers.start(retry_timer_,
                       kFirstPause * (1U << std::min(refusals_in_a_row_, kMostDoublings)));
  return {};
}

// Returns whether the refused request is smaller now.
bool SendQueue::simplify() {
  WorkRequest& request = staged_.front();
  if (request.verbs.opcode == IBV_WR_SEND_WITH_INV) {
    // Some providers lack what their devices claim. The peer can revoke its window itself.
    request.verbs.opcode = IBV_WR_SEND;
    invalidates_ = false;
    return true;
  }
  if (request.is_inline()) {
    shape_.inline_bytes = 0;
    return move_out_of_line(request);
  }
  if (request.verbs.num_sge <= 1) return false;
  shape_.pieces = std::min(shape_.pieces, static_cast<std::uint32_t>(request.verbs.num_sge) / 2);
  split(request);
  return true;
}

bool SendQueue::move_out_of_line(WorkRequest& send) {
  send.buffer = queue_pair_.adapter().take_reserve_buffer();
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
  for (const ibv_sge& piece : pieces.first(shape_.pieces)) {
    front.pieces.at(static_cast<std::size_t>(front.verbs.num_sge++)) = piece;
    front.bulk_bytes += piece.length;
  }
  front.verbs.opcode = IBV_WR_RDMA_WRITE;
  front.verbs.wr.rdma = write.verbs.wr.rdma;

  std::shift_left(pieces.begin(), pieces.end(), shape_.pieces);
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
  if (request.buffer != nullptr) queue_pair_.adapter().give_send_buffer(*request.buffer);
  bulk_bytes_ -= request.bulk_bytes;
  pool_.destroy(request);
}

}  // namespace sluice::link
