#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "adapter/mothballs.hpp"
#include "adapter/queue_pair.hpp"
#include "adapter/shared_receives.hpp"
#include "adapter/work_id.hpp"
#include "base/runtime.hpp"
#include "memory/fair_shares.hpp"

namespace sluice::adapter {

// One opened device, with what its links share: completion queues, buffers and events.
class Adapter : Immovable {
 public:
  // It leaves room in lockable memory for as many adapters as `sharers`, itself among them.
  static Result<std::shared_ptr<Adapter>> open(std::shared_ptr<verbs::Device> device,
                                               memory::Heap& heap, Runtime& runtime,
                                               std::size_t sharers);

  Adapter(std::shared_ptr<verbs::Device> device, memory::Heap& heap, Runtime& runtime,
          std::size_t sharers);
  ~Adapter();

  [[nodiscard]] verbs::Device& device() const { return *domain_->device(); }
  [[nodiscard]] const std::shared_ptr<memory::Domain>& domain() const { return domain_; }
  [[nodiscard]] int completion_descriptor() const { return channel_->fd; }
  [[nodiscard]] int event_descriptor() const { return device().context()->async_fd; }

  // Hands one batch from each completion queue to the links. It is no cancellation point.
  void poll() {
    for (const auto& queue : completion_queues_) poll_batch(*queue);
  }
  // Until everything that was in the queues at the call has been handed on.
  void poll_all();
  // Lets the links post that asked to, or whose turn has come.
  void flush();
  void flush_soon(QueueUser& user) {
    if (!user.flush_hook.is_linked()) to_flush_.push_back(user);
    runtime_.unsettled = true;
  }

  // After this, the next completion makes completion_descriptor() readable.
  void arm();
  void take_completion_events();
  void take_device_events();
  void trim();
  // Frees the message buffers that were not used since the last call. trim() calls it too.
  void trim_buffers();

  // A failed adapter is not polled again. Its links fail, and a fresh one takes its place.
  void fail(const Error& error) noexcept;
  // What could not be destroyed stays pinned, and perhaps writable, until the device is closed.
  void fail_if_leaking();
  // After a call has failed for no clear reason: the event that says why may come later.
  void fail_if_dead();
  [[nodiscard]] bool failed() const { return failure_.has_value(); }
  void abandon();
  [[nodiscard]] bool has_queue_pairs() const {
    return !queue_pairs_.empty() || !mothballs_.empty();
  }

  // Null if the user must wait; it is flushed when its turn comes, or by its own completions.
  MessageBuffer* take_send_buffer(QueueUser& user);
  // The last one is kept for a request that turns out to need a buffer while those staged behind it
  // hold all the others. Null if even that is taken.
  MessageBuffer* take_reserve_buffer(QueueUser& user) {
    return send_bank_.has_free() ? &lend_send_buffer(user) : nullptr;
  }
  void give_send_buffer(QueueUser& user, MessageBuffer& buffer) {
    send_shares_.give(user.send_buffers, 1);
    send_bank_.give(buffer);
  }

  // The most requests that any send queue here was seen to hold. Granted depths may be untrue.
  std::uint32_t& proven_depth() { return proven_depth_; }

 private:
  friend class QueuePair;

  static constexpr std::size_t kBatch = 32;

  [[nodiscard]] ibv_srq* shared_receives() const { return shared_ ? shared_->handle() : nullptr; }
  [[nodiscard]] bool has_send_buffer() const { return send_bank_.free_count() > 1; }
  MessageBuffer& lend_send_buffer(QueueUser& user) {
    MessageBuffer& buffer = send_bank_.take();
    send_shares_.take(user.send_buffers, 1);
    return buffer;
  }
  [[nodiscard]] std::size_t allotment() const { return heap_.budget().limit() / sharers_; }
  void size_send_bank();
  BufferBank& receive_bank() { return receive_bank_; }
  Status drop_stale_completions();
  Result<CompletionQueue*> find_cqes(std::uint32_t size);
  std::uint32_t add(QueuePair& queue_pair);
  void remove(QueuePair& queue_pair);

  Status set_up();
  Status share_receives(std::uint32_t capacity);
  Result<CompletionQueue*> add_completion_queue();
  QueuePair* find(std::uint32_t number);
  QueuePair* look_up(std::uint32_t number);
  std::size_t poll_batch(CompletionQueue& queue);
  void on_receive_completion(const ibv_wc& completion);
  // Where those two leave the short way. Each of these puts off cancellation.
  void refill_shared();
  [[gnu::cold]] void on_broken_queue(int code);
  void on_send_completion(const ibv_wc& completion);
  [[gnu::cold]] void on_bad_receive(MessageBuffer& buffer, const QueuePair* queue_pair,
                                    const ibv_wc& completion);
  static void repost(QueuePair& queue_pair);

  void on_device_event(ibv_event_type type, std::uint32_t subject);
  void check(const Status& status);

  Runtime& runtime_;
  memory::Heap& heap_;
  std::size_t sharers_;
  std::shared_ptr<memory::Domain> domain_;
  BufferBank receive_bank_;
  BufferBank send_bank_;
  verbs::ChannelHandle channel_;
  std::vector<std::unique_ptr<CompletionQueue>> completion_queues_;
  std::unique_ptr<SharedReceives> shared_;
  Mothballs mothballs_{runtime_.timers};

  List<QueuePair, &QueuePair::adapter_hook> queue_pairs_;
  std::unordered_map<std::uint32_t, QueuePair*> by_number_;
  std::array<QueuePair*, 1024> recent_{};  // By the low bits of their numbers.
  std::uint32_t generations_ = 0;
  List<QueueUser, &QueueUser::flush_hook> to_flush_;
  Turns send_buffer_turns_;
  memory::FairShares send_shares_;
  std::size_t most_send_buffers_ = 0;
  std::uint32_t proven_depth_ = 1;
  std::optional<Error> failure_;
};

inline QueuePair* Adapter::find(std::uint32_t number) {
  QueuePair* const recent = recent_[number % recent_.size()];
  return recent != nullptr && recent->number() == number ? recent : look_up(number);
}

inline std::size_t Adapter::poll_batch(CompletionQueue& queue) {
  if (failed()) [[unlikely]]
    return 0;
  if (queue.may_hold_stale_entries()) [[unlikely]]
    runtime_.unsettled = true;  // Their space may come free now.
  std::array<ibv_wc, kBatch> batch;
  const int polled = queue.poll(batch);
  if (polled <= 0) {
    if (polled < 0) {
      on_broken_queue(polled);
    } else if (shared_ && shared_->wants_refill()) {
      refill_shared();
    }
    return 0;
  }
  const auto count = static_cast<std::size_t>(polled);
  runtime_.counters[Counter::completions] += count;
  for (const ibv_wc& completion : std::span{batch}.first(count)) {
    if (WorkId::unpack(completion.wr_id).kind == WorkId::Kind::send) [[unlikely]] {
      on_send_completion(completion);
    } else {
      on_receive_completion(completion);
    }
  }
  if (shared_ && shared_->needs_refill()) refill_shared();
  return count;
}

inline void Adapter::on_receive_completion(const ibv_wc& completion) {
  MessageBuffer* const buffer = receive_bank_.find(WorkId::unpack(completion.wr_id).index);
  if (buffer == nullptr || buffer->request.wr_id != completion.wr_id) [[unlikely]]
    return;

  QueuePair* queue_pair = find(completion.qp_num);
  if (queue_pair == nullptr || completion.status != IBV_WC_SUCCESS ||
      completion.opcode != IBV_WC_RECV) [[unlikely]] {
    on_bad_receive(*buffer, queue_pair, completion);
    return;
  }
  const bool invalidated = (completion.wc_flags & IBV_WC_WITH_INV) != 0;
  queue_pair->user().on_received(
      {buffer->data, completion.byte_len},
      invalidated ? std::optional{completion.invalidated_rkey} : std::nullopt);
  buffer->queue->on_used(*buffer);
  if (!shared_) repost(*queue_pair);
}

}  // namespace sluice::adapter
