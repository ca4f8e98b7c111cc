#include "base/counters.hpp"

namespace sluice {
namespace {

constexpr CounterKind kTotal = CounterKind::total;
constexpr CounterKind kLevel = CounterKind::level;
constexpr CounterKind kPeak = CounterKind::peak;

constexpr std::array<CounterInfo, kCounterCount> kCounters{{
    {Counter::messages_sent, kTotal, "messages_sent", "Sends that succeeded"},
    {Counter::messages_received, kTotal, "messages_received",
     "Receives that succeeded, and unexpected messages"},
    {Counter::bytes_sent, kTotal, "bytes_sent", "Payload of the sends that succeeded"},
    {Counter::bytes_received, kTotal, "bytes_received", "Payload of the messages received"},
    {Counter::packed_messages, kTotal, "packed_messages",
     "Messages that shared a send with others"},
    {Counter::failed_operations, kTotal, "failed_operations", "Operations reported with an error"},
    {Counter::open_operations, kLevel, "open_operations", "Operations posted and not yet reported"},
    {Counter::work_requests, kTotal, "work_requests", "Work requests that a send queue accepted"},
    {Counter::doorbells, kTotal, "doorbells", "Calls of ibv_post_send"},
    {Counter::completions, kTotal, "completions", "Completions polled"},
    {Counter::deferred_posts, kTotal, "deferred_posts",
     "Work requests that had to wait their turn"},
    {Counter::peak_window, kPeak, "peak_window", "Most work requests outstanding on one link"},
    {Counter::refusals, kTotal, "refusals", "Posts that the adapter refused"},
    {Counter::credit_stalls, kTotal, "credit_stalls", "Times that a link ran out of credits"},
    {Counter::window_wait_ns, kTotal, "window_wait_ns", "Time links waited for a send queue slot"},
    {Counter::credit_wait_ns, kTotal, "credit_wait_ns", "Time links waited for the peer's credits"},
    {Counter::completion_queue_wait_ns, kTotal, "completion_queue_wait_ns",
     "Time links waited for completion space"},
    {Counter::buffer_wait_ns, kTotal, "buffer_wait_ns", "Time links waited for a send buffer"},
    {Counter::bulk_wait_ns, kTotal, "bulk_wait_ns", "Time links waited at bulk_limit"},
    {Counter::refusal_wait_ns, kTotal, "refusal_wait_ns", "Time links waited after a refusal"},
    {Counter::memory_waits, kTotal, "memory_waits",
     "Times that a transfer waited for lockable memory"},
    {Counter::share_waits, kTotal, "share_waits",
     "Times that a transfer waited for its peer's share of lockable memory"},
    {Counter::holds, kTotal, "holds", "Times that a peer was told to hold its messages"},
    {Counter::backlog_bytes, kLevel, "backlog_bytes", "Messages that nobody has taken yet"},
    {Counter::registrations, kTotal, "registrations", "Memory registrations"},
    {Counter::window_binds, kTotal, "window_binds", "Memory windows bound"},
    {Counter::copied_bytes, kTotal, "copied_bytes", "Bulk bytes copied through a pool"},
    {Counter::pinned_bytes, kLevel, "pinned_bytes", "Memory registered now"},
    {Counter::pinned_limit_bytes, kLevel, "pinned_limit_bytes",
     "Most memory that may be registered"},
    {Counter::receive_queue_low, kTotal, "receive_queue_low",
     "Times that the shared receive queue ran low"},
    {Counter::peers, kLevel, "peers", "Peers connected now"},
    {Counter::connects, kTotal, "connects", "Connections made or accepted"},
    {Counter::reconnects, kTotal, "reconnects", "Connections to a peer that had one before"},
    {Counter::refused_peers, kTotal, "refused_peers", "Inbound connections refused or dropped"},
    {Counter::link_failures, kTotal, "link_failures", "Connections that ended with an error"},
    {Counter::adapter_failures, kTotal, "adapter_failures",
     "Adapters given up after a fatal error"},
    {Counter::probes, kTotal, "probes", "Liveness probes sent"},
    {Counter::lost_links, kTotal, "lost_links", "Queue pairs lost by sessions that could resume"},
    {Counter::resumes, kTotal, "resumes", "Sessions resumed on a new queue pair"},
    {Counter::replayed_messages, kTotal, "replayed_messages", "Messages sent again after a resume"},
    {Counter::kept_bytes, kLevel, "kept_bytes",
     "Memory for messages that may need to be sent again"},
    {Counter::port_events, kTotal, "port_events", "Times that a port went down or came up"},
    {Counter::side_rails, kLevel, "side_rails",
     "Queue pairs that carry bulk data beside a main one"},
    {Counter::failovers, kTotal, "failovers", "Rails that were lost by peers with several"},
    {Counter::key_refusals, kTotal, "key_refusals",
     "Handshakes that failed because one end lacked the key, whichever end called"},
    {Counter::reads_ahead, kTotal, "reads_ahead",
     "Large messages that were granted before their receive was posted"},
}};

static_assert(std::ranges::all_of(kCounters, [](const CounterInfo& row) {
  return &row == &kCounters.at(static_cast<std::size_t>(row.counter));
}));

}  // namespace

const std::array<CounterInfo, kCounterCount>& counter_table() { return kCounters; }

void Counters::merge(const Counters& other) {
  for (const CounterInfo& row : kCounters) {
    if (row.kind == kPeak) {
      raise(row.counter, other[row.counter]);
    } else {
      (*this)[row.counter] += other[row.counter];
    }
  }
}

}  // namespace sluice
