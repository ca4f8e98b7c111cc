// What comes up from the device: completions and asynchronous events.
#include <algorithm>
#include <array>
#include <cerrno>

#include "adapter/adapter.hpp"
#include "verbs/status.hpp"

namespace sluice::adapter {
namespace {

constexpr std::size_t kBatch = 32;

bool nothing_to_read(int error_number) { return error_number == EAGAIN || error_number == EINTR; }

// A queue pair's number or a port's. The event's pointer is good only until it is acknowledged.
std::uint32_t subject_of(const ibv_async_event& event) {
  switch (event.event_type) {
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_QP_LAST_WQE_REACHED:
      return event.element.qp->qp_num;
    default:
      return static_cast<std::uint32_t>(event.element.port_num);
  }
}

}  // namespace

QueuePair* Adapter::find(std::uint32_t number) {
  if (last_found_ == nullptr || last_found_->number() != number) {
    const auto entry = queue_pairs_.find(number);
    last_found_ = entry == queue_pairs_.end() ? nullptr : entry->second;
  }
  return last_found_;
}

[[gnu::flatten]] bool Adapter::poll() {
  std::size_t count = 0;
  for (const auto& queue : completion_queues_) count += poll_batch(*queue);
  return count > 0;
}

void Adapter::poll_all() {
  for (const auto& queue : completion_queues_) {
    for (std::size_t polled = 0; polled < queue->entries() && poll_batch(*queue) == kBatch;) {
      polled += kBatch;
    }
    queue->note_all_polled();
  }
}

std::size_t Adapter::poll_batch(CompletionQueue& queue) {
  if (failed()) return 0;
  if (queue.may_hold_stale_entries()) basics_.unsettled = true;  // Their space may come free now.
  std::array<ibv_wc, kBatch> batch;
  const int polled = queue.poll(batch);
  if (polled <= 0) {
    if (polled < 0) fail({Errc::io, text("polling for completions gave {}", polled)});
    return 0;
  }
  const auto count = static_cast<std::size_t>(polled);
  basics_.counters[Counter::completions] += count;
  for (const ibv_wc& completion : std::span{batch}.first(count)) {
    if (const WorkId id = WorkId::unpack(completion.wr_id); id.kind == WorkId::Kind::send) {
      on_send_completion(completion, id);
    } else {
      on_receive_completion(completion, id);
    }
  }
  if (shared_ && shared_->wants_refill()) check(shared_->refill());
  return count;
}

void Adapter::on_send_completion(const ibv_wc& completion, WorkId id) {
  const QueuePair* queue_pair = find(completion.qp_num);
  if (queue_pair == nullptr || queue_pair->generation() != id.generation) return;
  if (completion.status == IBV_WC_SUCCESS) [[likely]] {
    queue_pair->user().on_sent(id.index);
    return;
  }
  if (completion.status == IBV_WC_MW_BIND_ERR) domain_->distrust_windows();
  queue_pair->user().on_error(verbs::explain(completion.status));
}

void Adapter::on_receive_completion(const ibv_wc& completion, WorkId id) {
  MessageBuffer* buffer = receive_bank_.find(id.index);
  if (buffer == nullptr || buffer->queue == nullptr || buffer->generation != id.generation) return;

  QueuePair* queue_pair = find(completion.qp_num);
  if (queue_pair == nullptr) {
    // It is gone, and this was a shared buffer.
  } else if (completion.status != IBV_WC_SUCCESS) {
    queue_pair->user().on_error(verbs::explain(completion.status));
  } else if (completion.opcode != IBV_WC_RECV) {
    queue_pair->user().on_error({Errc::protocol, "the peer wrote with immediate data"});
  } else {
    const bool invalidated = (completion.wc_flags & IBV_WC_WITH_INV) != 0;
    queue_pair->user().on_received(
        {buffer->data, completion.byte_len},
        invalidated ? std::optional{completion.invalidated_rkey} : std::nullopt);
  }
  buffer->queue->release(*buffer);
  if (queue_pair == nullptr || queue_pair->shares_receives()) return;
  if (completion.status != IBV_WC_SUCCESS) return;  // It would only be flushed again, for ever.
  if (const Status posted = queue_pair->post_receives(); !posted) {
    queue_pair->user().on_error(posted.error());
  }
}

void Adapter::arm() {
  for (const auto& queue : completion_queues_) {
    if (!failed() && !queue->arm()) fail({Errc::io, "a completion queue cannot be armed"});
  }
}

void Adapter::take_completion_events() {
  while (!failed() && std::ranges::any_of(completion_queues_, &CompletionQueue::armed)) {
    ibv_cq* signalled = nullptr;
    void* unused = nullptr;
    errno = EAGAIN;
    if (ibv_get_cq_event(channel_.get(), &signalled, &unused) != 0) {
      if (!nothing_to_read(errno)) check(system_failure(errno, "cannot read completion events"));
      return;
    }
    for (const auto& queue : completion_queues_) {
      if (queue->handle() == signalled) queue->on_event();
    }
  }
}

void Adapter::take_device_events() {
  while (!failed()) {
    ibv_async_event event{};
    errno = EAGAIN;
    if (ibv_get_async_event(device().context(), &event) != 0) {
      if (!nothing_to_read(errno)) check(system_failure(errno, "cannot read its events"));
      return;
    }
    const std::uint32_t subject = subject_of(event);
    ibv_ack_async_event(&event);
    on_device_event(event.event_type, subject);
  }
}

void Adapter::on_device_event(ibv_event_type type, std::uint32_t subject) {
  const char* const name = ibv_event_type_str(type);
  switch (type) {
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
      if (const QueuePair* queue_pair = find(subject)) {
        queue_pair->user().on_error({Errc::reset, text("the adapter reports: {}", name)});
      }
      break;
    case IBV_EVENT_QP_LAST_WQE_REACHED:
      if (const QueuePair* queue_pair = find(subject)) queue_pair->user().on_quiet();
      break;
    case IBV_EVENT_SRQ_LIMIT_REACHED:
      ++basics_.counters[Counter::receive_queue_low];
      if (shared_) check(shared_->on_low());
      break;
    case IBV_EVENT_CQ_ERR:
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_DEVICE_FATAL:
      fail({Errc::io, name});
      break;
    // Links ride these out or fail by their own timers, and each handshake asks the port anew.
    case IBV_EVENT_PORT_ERR:
    case IBV_EVENT_PORT_ACTIVE:
      basics_.log.write(LogLevel::warning, "{}:{} is {}", device().name(), subject,
                        type == IBV_EVENT_PORT_ERR ? "down" : "active");
      break;
    default:
      basics_.log.write(LogLevel::debug, "{} reports: {}", device().name(), name);
  }
}

}  // namespace sluice::adapter
