#include "base/counters.hpp"

namespace sluice {
namespace {

using enum CounterKind;

constexpr std::array<CounterInfo, kCounterCount> kTable{{
    {Counter::messages_sent, total, "messages_sent", "Sends that succeeded"},
    {Counter::messages_received, total, "messages_received",
     "Receives that succeeded, and unexpected messages"},
    {Counter::bytes_sent, total, "bytes_sent", "Payload of the sends that succeeded"},
    {Counter::bytes_received, total, "bytes_received", "Payload of the messages received"},
    {Counter::packed_messages, total, "packed_messages", "Messages that shared a send with others"},
    {Counter::failed_operations, total, "failed_operations", "Operations reported with an error"},
    {Counter::open_operations, level, "open_operations", "Operations posted and not yet reported"},
    {Counter::work_requests, total, "work_requests", "Work requests that a send queue accepted"},
    {Counter::doorbells, total, "doorbells", "Calls of ibv_post_send"},
    {Counter::completions, total, "completions", "Completions polled"},
    {Counter::deferred_posts, total, "deferred_posts", "Work requests that had to wait their turn"},
    {Counter::peak_window, peak, "peak_window", "Most work requests outstanding on one link"},
    {Counter::refusals, total, "refusals", "Posts that the adapter refused"},
    {Counter::credit_stalls, total, "credit_stalls", "Times that a link ran out of credits"},
    {Counter::window_wait_ns, total, "window_wait_ns", "Time links waited for a send queue slot"},
    {Counter::credit_wait_ns, total, "credit_wait_ns", "Time links waited for the peer's credits"},
    {Counter::completion_queue_wait_ns, total, "completion_queue_wait_ns",
     "Time links waited for completion space"},
    {Counter::buffer_wait_ns, total, "buffer_wait_ns", "Time links waited for a send buffer"},
    {Counter::bulk_wait_ns, total, "bulk_wait_ns", "Time links waited at bulk_limit"},
    {Counter::refusal_wait_ns, total, "refusal_wait_ns", "Time links waited after a refusal"},
    {Counter::memory_waits, total, "memory_waits",
     "Times that a transfer waited for lockable memory"},
    {Counter::holds, total, "holds", "Times that a peer was told to hold its messages"},
    {Counter::backlog_bytes, level, "backlog_bytes", "Messages that nobody has taken yet"},
    {Counter::registrations, total, "registrations", "Memory registrations"},
    {Counter::window_binds, total, "window_binds", "Memory windows bound"},
    {Counter::copied_bytes, total, "copied_bytes", "Bulk bytes copied through a pool"},
    {Counter::pinned_bytes, level, "pinned_bytes", "Memory registered now"},
    {Counter::pinned_limit_bytes, level, "pinned_limit_bytes",
     "Most memory that may be registered"},
    {Counter::receive_queue_low, total, "receive_queue_low",
     "Times that the shared receive queue ran low"},
    {Counter::peers, level, "peers", "Peers connected now"},
    {Counter::connects, total, "connects", "Connections made or accepted"},
    {Counter::reconnects, total, "reconnects", "Connections to a peer that had one before"},
    {Counter::refused_peers, total, "refused_peers", "Inbound connections refused or dropped"},
    {Counter::link_failures, total, "link_failures", "Connections that ended with an error"},
    {Counter::adapter_failures, total, "adapter_failures", "Adapters given up after a fatal error"},
    {Counter::probes, total, "probes", "Liveness probes sent"},
}};

static_assert(std::ranges::all_of(kTable, [](const CounterInfo& row) {
  return &row == &kTable.at(static_cast<std::size_t>(row.counter));
}));

}  // namespace

const std::array<CounterInfo, kCounterCount>& counter_table() { return kTable; }

void Counters::merge(const Counters& other) {
  for (const CounterInfo& row : kTable) {
    if (row.kind == peak) {
      raise(row.counter, other[row.counter]);
    } else {
      (*this)[row.counter] += other[row.counter];
    }
  }
}

}  // namespace sluice
