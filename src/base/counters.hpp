#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace sluice {

enum class Counter : std::uint8_t {
  messages_sent,
  messages_received,
  bytes_sent,
  bytes_received,
  packed_messages,
  failed_operations,
  open_operations,
  work_requests,
  doorbells,
  completions,
  deferred_posts,
  peak_window,
  refusals,
  credit_stalls,
  window_wait_ns,
  credit_wait_ns,
  completion_queue_wait_ns,
  buffer_wait_ns,
  bulk_wait_ns,
  refusal_wait_ns,
  memory_waits,
  share_waits,
  holds,
  backlog_bytes,
  registrations,
  window_binds,
  copied_bytes,
  pinned_bytes,
  pinned_limit_bytes,
  receive_queue_low,
  peers,
  connects,
  reconnects,
  refused_peers,
  link_failures,
  adapter_failures,
  probes,
  lost_links,
  resumes,
  replayed_messages,
  kept_bytes,
  port_events,
  side_rails,
  failovers,
  key_refusals,
  reads_ahead,
};
constexpr std::size_t kCounterCount = static_cast<std::size_t>(Counter::reads_ahead) + 1;

enum class CounterKind : std::uint8_t { total, level, peak };

struct CounterInfo {
  Counter counter;
  CounterKind kind;
  const char* name;
  const char* help;
};

// In the order of the enumeration.
const std::array<CounterInfo, kCounterCount>& counter_table();

// Plain integers: whoever owns a set also guards it.
class Counters {
 public:
  std::uint64_t& operator[](Counter counter) { return values_[static_cast<std::size_t>(counter)]; }
  std::uint64_t operator[](Counter counter) const {
    return values_[static_cast<std::size_t>(counter)];
  }

  void raise(Counter peak, std::uint64_t value) { (*this)[peak] = std::max((*this)[peak], value); }
  void merge(const Counters& other);

 private:
  std::array<std::uint64_t, kCounterCount> values_{};
};

}  // namespace sluice
