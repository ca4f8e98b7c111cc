// What comes up from the device: completions and asynchronous events.
#include <algorithm>
#include <cerrno>

#include "adapter/adapter.hpp"
#include "base/uncancellable.hpp"
#include "verbs/status.hpp"

namespace sluice::adapter {
namespace {

using verbs::Blame;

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

QueuePair* Adapter::look_up(std::uint32_t number) {
  const auto entry = by_number_.find(number);
  if (entry == by_number_.end()) return nullptr;
  return recent_[number % recent_.size()] = entry->second;
}

void Adapter::poll_all() {
  for (const auto& queue : completion_queues_) {
    for (std::size_t polled = 0; polled < queue->entries() && poll_batch(*queue) == kBatch;) {
      polled += kBatch;
    }
    queue->note_all_polled();
  }
}

void Adapter::refill_shared() {
  const Uncancellable uncancellable;
  check(shared_->refill());
}

void Adapter::on_broken_queue(int code) {
  const Uncancellable uncancellable;
  check(failure(Errc::io, "polling for completions gave {}", code));
}

void Adapter::on_send_completion(const ibv_wc& completion) {
  const Uncancellable uncancellable;
  const WorkId id = WorkId::unpack(completion.wr_id);
  const QueuePair* queue_pair = find(completion.qp_num);
  if (queue_pair == nullptr || queue_pair->generation() != id.generation) return;
  if (completion.status == IBV_WC_SUCCESS) [[likely]] {
    device().on_completed(id.feature);
    queue_pair->user().on_sent(id.index, id.feature);
    return;
  }
  const bool feature_failed = device().on_failed(id.feature, completion.status);
  queue_pair->user().on_error(
      verbs::explain(completion.status),
      feature_failed ? Blame::path : verbs::blame_for(completion.status, device().make()));
}

// A queue pair's own buffer is not posted again: it would only be flushed again, for ever.
void Adapter::on_bad_receive(MessageBuffer& buffer, const QueuePair* queue_pair,
                             const ibv_wc& completion) {
  const Uncancellable uncancellable;
  buffer.queue->on_used(buffer);
  if (queue_pair == nullptr) return;  // It is gone, and this was a shared buffer.
  if (completion.status == IBV_WC_SUCCESS) {
    queue_pair->user().on_error({Errc::protocol, "the peer wrote with immediate data"},
                                Blame::session);
    return;
  }
  // On a receive, that is how Soft-RoCE reports a message that is too long.
  queue_pair->user().on_error(verbs::explain(completion.status),
                              completion.status == IBV_WC_LOC_QP_OP_ERR
                                  ? Blame::session
                                  : verbs::blame_for(completion.status, device().make()));
}

void Adapter::repost(QueuePair& queue_pair) {
  const Uncancellable uncancellable;
  if (const Status posted = queue_pair.post_receives(); !posted) {
    queue_pair.user().on_error(posted.error(), Blame::path);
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
        queue_pair->user().on_error(make_error(Errc::reset, "the adapter reports: {}", name),
                                    type == IBV_EVENT_QP_FATAL ? Blame::path : Blame::session);
      }
      break;
    case IBV_EVENT_QP_LAST_WQE_REACHED:
      if (const QueuePair* queue_pair = find(subject)) queue_pair->user().on_quiet();
      break;
    case IBV_EVENT_SRQ_LIMIT_REACHED:
      ++runtime_.counters[Counter::receive_queue_low];
      if (shared_) check(shared_->on_low());
      break;
    case IBV_EVENT_CQ_ERR:
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_DEVICE_FATAL:
      fail({Errc::io, name});
      break;
    case IBV_EVENT_PORT_ERR:
      for (const QueuePair& queue_pair : queue_pairs_) {
        queue_pair.user().on_port_down(static_cast<std::uint8_t>(subject));
      }
      [[fallthrough]];
    case IBV_EVENT_PORT_ACTIVE:
      ++runtime_.counters[Counter::port_events];
      runtime_.log.write(LogLevel::warning, "{}:{} is {}", device().name(), subject,
                         type == IBV_EVENT_PORT_ERR ? "down" : "active");
      break;
    default:
      runtime_.log.write(LogLevel::debug, "{} reports: {}", device().name(), name);
  }
}

}  // namespace sluice::adapter
