// An adapter's life and what it lends out. Completions and events are in adapter_events.cpp.
#include "adapter/adapter.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/assert.hpp"
#include "base/descriptor.hpp"

namespace sluice::adapter {
namespace {

constexpr std::size_t kMostCompletions = 16383;  // Providers add one, and round up to a power of 2.
constexpr std::size_t kMostSharedReceives = 4096;

}  // namespace

Result<std::shared_ptr<Adapter>> Adapter::open(std::shared_ptr<verbs::Device> device,
                                               memory::Heap& heap, Runtime& runtime,
                                               std::size_t sharers) {
  auto adapter = std::make_shared<Adapter>(std::move(device), heap, runtime, sharers);
  return adapter->set_up().map([&] { return std::move(adapter); });
}

Adapter::Adapter(std::shared_ptr<verbs::Device> device, memory::Heap& heap, Runtime& runtime,
                 std::size_t sharers)
    : runtime_{runtime},
      heap_{heap},
      sharers_{sharers},
      domain_{std::make_shared<memory::Domain>(std::move(device), runtime.options)},
      receive_bank_{heap, *domain_},
      send_bank_{heap, *domain_} {}

Adapter::~Adapter() { heap_.forget(device()); }

Status Adapter::set_up() {
  channel_ = device().own<verbs::ChannelHandle>(ibv_create_comp_channel(device().context()));
  if (!channel_) return system_failure(errno, "cannot create a completion channel");
  if (Status status = make_nonblocking(channel_->fd); !status) return status;
  if (Status status = send_bank_.grow(); !status) return status;
  size_send_bank();

  const auto first = add_completion_queue();
  if (!first) return forward_failure(first);
  if (!runtime_.options.shared_receives) return {};
  const std::size_t affordable =
      allotment() / 3 / BufferBank::kChunkBytes * BufferBank::kChunkBuffers;
  Status shared = share_receives(static_cast<std::uint32_t>(
      std::min({kMostSharedReceives, affordable, std::size_t{((*first)->entries() + 1) / 4}})));
  if (shared_) static_cast<void>((*first)->reserve_cqes(shared_->capacity()));
  return shared;
}

Status Adapter::share_receives(std::uint32_t capacity) {
  return SharedReceives::create(device(), receive_bank_, capacity).map([&](auto created) {
    shared_ = std::move(created);
  });
}

Result<CompletionQueue*> Adapter::add_completion_queue() {
  // On hardware the ring is pinned too, at up to 128 bytes an entry.
  const std::size_t entries = std::min(kMostCompletions, allotment() / 16 / 128);
  auto queue = CompletionQueue::create(device(), *channel_, static_cast<std::uint32_t>(entries));
  if (!queue) return forward_failure(queue);
  // Any one queue may get the completions of all the shared buffers.
  if ((shared_ && !(*queue)->reserve_cqes(shared_->capacity())) || !(*queue)->arm()) {
    return failure(Errc::no_buffers, "{} cannot provide another completion queue", device().name());
  }
  return completion_queues_.emplace_back(std::move(*queue)).get();
}

// They take up room, and a new queue pair may get a number that they bear.
Status Adapter::drop_stale_completions() {
  if (std::ranges::any_of(completion_queues_, &CompletionQueue::may_hold_stale_entries)) poll_all();
  if (failure_) return Failure{*failure_};
  return {};
}

Result<CompletionQueue*> Adapter::find_cqes(std::uint32_t size) {
  if (const Status dropped = drop_stale_completions(); !dropped) return forward_failure(dropped);
  for (const auto& queue : completion_queues_) {
    if (queue->reserve_cqes(size)) return queue.get();
  }
  auto added = add_completion_queue();
  if (!added || (*added)->reserve_cqes(size)) return added;
  completion_queues_.pop_back();
  return failure(Errc::no_buffers, "the completion queues of {} are too small for one connection",
                 device().name());
}

std::uint32_t Adapter::add(QueuePair& queue_pair) {
  by_number_[queue_pair.number()] = &queue_pair;
  return ++generations_ & WorkId::kGenerationMask;
}

void Adapter::remove(QueuePair& queue_pair) {
  by_number_.erase(queue_pair.number());
  queue_pair.adapter_hook.unlink();
  runtime_.unsettled = true;  // Others may be waiting for what it had.
  recent_[queue_pair.number() % recent_.size()] = nullptr;
}

// Busy links use about a quarter of lockable memory. A second quarter is for when some have
// stopped.
void Adapter::size_send_bank() {
  const std::size_t chunks = allotment() / 4 / BufferBank::kChunkBytes;
  most_send_buffers_ = 2 * chunks * BufferBank::kChunkBuffers;
}

MessageBuffer* Adapter::take_send_buffer(QueueUser& user) {
  const std::size_t held = user.send_buffers;
  if (held > 0 && held >= send_shares_.share(most_send_buffers_ - 1, held)) return nullptr;
  if (!has_send_buffer() && send_bank_.count() < most_send_buffers_ && !send_bank_.grow()) {
    most_send_buffers_ = send_bank_.count();  // Until the next trim.
  }
  if (has_send_buffer() && send_buffer_turns_.may_take(user)) return &lend_send_buffer(user);
  send_buffer_turns_.wait(user);
  return nullptr;
}

void Adapter::flush() {
  send_buffer_turns_.serve([&] { return has_send_buffer(); });
  for (const auto& queue : completion_queues_) {
    queue->turns().serve([&] { return queue->spare() > 0; });
  }
  while (!to_flush_.empty()) take_front(to_flush_).flush();
}

void Adapter::trim() {
  fail_if_leaking();
  if (failed()) return;
  if (shared_ && shared_->has_grown() && !has_queue_pairs()) {
    poll_all();
    const std::uint32_t capacity = shared_->capacity();
    shared_.reset();
    check(attempt([&] { return share_receives(capacity); }));
  } else if (shared_) {
    shared_->shrink_if_quiet();
  }
  trim_buffers();
  size_send_bank();
}

void Adapter::trim_buffers() {
  receive_bank_.trim(0);
  send_bank_.trim(1);  // Sending must never depend on finding lockable memory.
}

void Adapter::check(const Status& status) {
  if (!status) fail(status.error());
}

void Adapter::fail(const Error& error) noexcept {
  if (failed()) return;
  failure_ = make_error(Errc::network_down, "{} failed: {}", device().name(), error.message);
  if (!device().abandoned()) {
    ++runtime_.counters[Counter::adapter_failures];
    runtime_.log.write(LogLevel::error, "{}; it will be opened afresh", failure_->message);
  }
  for (const QueuePair& queue_pair : queue_pairs_) {
    queue_pair.user().on_error(*failure_, verbs::Blame::path);
  }
}

void Adapter::fail_if_leaking() {
  if (device().leaks()) fail({Errc::io, "it would not release an object"});
}

// Its event may not have been read yet, and a device that has failed may still answer queries.
void Adapter::fail_if_dead() {
  if (failed()) return;
  const auto trial =
      device().own<verbs::Handle<ibv_pd, ibv_dealloc_pd>>(ibv_alloc_pd(device().context()));
  if (!trial && errno != ENOMEM) fail({Errc::io, "it no longer answers"});
}

void Adapter::abandon() {
  if (device().abandoned()) return;
  close(channel_->fd);
  device().abandon();
}

}  // namespace sluice::adapter
