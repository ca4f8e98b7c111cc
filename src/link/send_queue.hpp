#pragma once

#include <cstdint>

#include "adapter/adapter.hpp"
#include "base/uncancellable.hpp"
#include "link/send_window.hpp"
#include "link/stall_meter.hpp"
#include "link/work_request.hpp"

namespace sluice::link {

// How a chain of requests ends. Without a probe to follow it, an unsignalled one is never heard of.
enum class Tail : std::uint8_t { as_needed, signalled };

// The one way into a queue pair's send queue. Requests are staged while there is room and then
// posted as one chain. What the adapter refuses stays staged, in order, and is tried again.
class SendQueue : Immovable {
 public:
  SendQueue(adapter::QueuePair& queue_pair, RequestPool& pool, Runtime& runtime);
  ~SendQueue();

  [[nodiscard]] const SendWindow& window() const { return window_; }
  [[nodiscard]] std::uint32_t most_pieces() const { return most_pieces_; }
  [[nodiscard]] verbs::Device& device() const { return device_; }
  [[nodiscard]] std::size_t bulk_bytes() const { return bulk_bytes_; }
  // Nothing is staged, and no completion is to come.
  [[nodiscard]] bool settled() const { return staged_count_ == 0 && !window_.completion_due(); }

  [[nodiscard]] bool idle() const { return staged_count_ == 0 && window_.outstanding() == 0; }

  // Why no more can be staged now. If it is a shared budget, this joins the queue for it.
  [[nodiscard]] Stall obstacle() {
    if (paused_) return Stall::refusal;
    if (staged_count_ >= window_.room()) return Stall::window;
    return has_completion_room(staged_count_ + 1) ? Stall::none : Stall::completion_queue;
  }

  // The caller has found no obstacle, and fills in the request. If these throw, nothing changed.
  WorkRequest& stage();
  // A send of `bytes`, to be written at its first piece; null if it must wait for a buffer.
  WorkRequest* stage_send(std::size_t bytes);
  // A signalled write or read of nothing, which the peer's adapter answers by itself.
  void stage_probe(verbs::Feature kind);
  // Tells the ticket when the writes so far have retired, which may be at once.
  void await_writes(Ticket& ticket);
  void count_bulk(const WorkRequest& write) { bulk_bytes_ += write.bulk_bytes; }

  // What the provider made of a post.
  struct Answer {
    [[nodiscard]] bool accepted() const { return code == 0 && refused == nullptr; }

    int code = 0;
    ibv_send_wr* refused = nullptr;  // Most providers leave it alone on success.
  };

  // A send that the provider copies needs no record, if nothing is before it and no budget is low.
  [[nodiscard]] bool is_clear_for_inline(std::size_t bytes) const {
    return fits_inline(bytes) && staged_count_ == 0 && window_.is_roomy() &&
           !queue_pair_.completions().below_half_free(1);
  }
  // It reaches no cancellation point.
  Answer post_inline(wire::Bytes message, bool signal);
  // If that was not accepted: it becomes a staged request like any other.
  Status keep_inline(wire::Bytes message, Answer answer);

  // An error is the end of the link.
  Status post(Tail tail) { return staged_count_ == 0 ? Status{} : post_staged(tail); }
  // What is still staged after post() waits for this.
  [[nodiscard]] Stall leftover() { return staged_count_ == 0 ? Stall::none : obstacle(); }
  void on_completed(std::uint32_t sequence);

  // Tries full-sized writes again, after refusals made them smaller.
  void restore_shape() { most_pieces_ = queue_pair_.limits().pieces; }
  void stop() { retry_timer_.stop(); }

 private:
  using Requests = List<WorkRequest, &WorkRequest::hook>;

  [[nodiscard]] bool fits_inline(std::size_t bytes) const {
    return bytes <= queue_pair_.limits().inline_bytes && device_.uses(verbs::Feature::inline_data);
  }
  bool has_completion_room(std::uint32_t count) {
    adapter::Turns& turns = queue_pair_.completions().turns();
    const bool may_borrow = turns.may_take(queue_pair_.user());
    if (count <= queue_pair_.completion_room(window_.outstanding(), may_borrow)) return true;
    turns.wait(queue_pair_.user());
    return false;
  }

  [[nodiscard]] std::uint64_t work_id(std::uint32_t sequence, verbs::Feature feature) const {
    using adapter::WorkId;
    return WorkId{WorkId::Kind::send, queue_pair_.generation(), sequence, feature}.pack();
  }
  Answer ring(ibv_send_wr& first) {
    ++runtime_.counters[Counter::doorbells];
    ibv_send_wr* refused = nullptr;
    const int code = ibv_post_send(&queue_pair_.handle(), &first, &refused);
    return {code, refused};
  }
  Answer ring_uncancellably(ibv_send_wr& first) {
    const Uncancellable uncancellable;
    return ring(first);
  }
  Status post_staged(Tail tail);
  ibv_send_wr& chain(std::uint32_t count, Tail tail);
  void accept(std::uint32_t count, const ibv_send_wr* refused);
  Status on_refused(Answer answer);
  Result<bool> simplify();
  bool move_out_of_line(WorkRequest& send);
  void split(WorkRequest& write);
  void release(WorkRequest& request);

  adapter::QueuePair& queue_pair_;
  verbs::Device& device_;
  RequestPool& pool_;
  Runtime& runtime_;
  SendWindow window_;
  std::uint32_t most_pieces_;
  verbs::Call doorbell_;
  Requests staged_;
  std::uint32_t staged_count_ = 0;
  Requests awaited_;
  std::size_t bulk_bytes_ = 0;
  // For post_inline(), which would otherwise clear 128 bytes for each message.
  ibv_sge inline_piece_{};
  ibv_send_wr inline_send_{};

  bool paused_ = false;
  unsigned refusals_in_a_row_ = 0;
  Instant first_refusal_;
  Timer retry_timer_;
};

inline SendQueue::Answer SendQueue::post_inline(wire::Bytes message, bool signal) {
  if (window_.is_long(window_.unsignalled() + 1)) [[unlikely]]
    signal = true;
  inline_piece_.addr = reinterpret_cast<std::uintptr_t>(message.data());
  inline_piece_.length = static_cast<std::uint32_t>(message.size());
  inline_send_.wr_id = work_id(window_.sequence(1), verbs::Feature::inline_data);
  inline_send_.send_flags = signal ? IBV_SEND_INLINE | IBV_SEND_SIGNALED : IBV_SEND_INLINE;

  const Answer answer =
      doorbell_ == verbs::Call::quiet ? ring(inline_send_) : ring_uncancellably(inline_send_);
  if (!answer.accepted()) [[unlikely]]
    return answer;
  window_.on_posted_with_room(signal);
  queue_pair_.account_for(window_.outstanding());
  ++runtime_.counters[Counter::work_requests];
  return answer;
}

inline WorkRequest& SendQueue::stage() {
  WorkRequest& request = pool_.create();
  request.verbs.sg_list = request.pieces.data();
  request.pieces[0] = {};  // irdma and cxgb4 read it even when the count is 0.
  staged_.push_back(request);
  ++staged_count_;
  return request;
}

inline WorkRequest* SendQueue::stage_send(std::size_t bytes) {
  SLUICE_ASSERT(bytes <= wire::kMessageBytes);
  pool_.reserve();
  adapter::MessageBuffer* buffer = nullptr;
  if (!fits_inline(bytes)) {
    buffer = queue_pair_.adapter().take_send_buffer(queue_pair_.user());
    if (buffer == nullptr) return nullptr;
  }
  WorkRequest& request = stage();
  request.verbs.opcode = IBV_WR_SEND;
  request.verbs.num_sge = 1;
  request.verbs.send_flags = buffer == nullptr ? IBV_SEND_INLINE : 0;
  request.buffer = buffer;
  request.pieces[0] = {reinterpret_cast<std::uintptr_t>(request.message_data()),
                       static_cast<std::uint32_t>(bytes),
                       buffer == nullptr ? 0 : buffer->whole.lkey};
  return &request;
}

}  // namespace sluice::link
