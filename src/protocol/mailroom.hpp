#pragma once

#include <cstddef>
#include <optional>

#include "base/runtime.hpp"
#include "memory/pool.hpp"
#include "protocol/backlog.hpp"
#include "protocol/match_table.hpp"

namespace sluice::protocol {

class Peer;

// A message that came before anyone asked for it: its payload, or the announcement of a transfer.
struct Arrival {
  Arrival(Peer& from, wire::Backlog counted_as, wire::Tag with_tag, std::size_t length)
      : peer{from}, kind{counted_as}, tag{with_tag}, bytes{length} {}

  [[nodiscard]] wire::Bytes payload() const { return {payload_data, bytes}; }

  Peer& peer;
  wire::Backlog kind;
  wire::Tag tag;
  std::size_t bytes;
  std::byte* payload_data = nullptr;  // Null in an announcement.
  wire::TransferId id{};
  std::optional<Errc> failure;  // Of its sender, which its receive is to hear of.
  std::size_t cost_bytes = 0;
  MatchHook<Arrival> in_line;  // Behind those with its tag or, if it is unexpected, of its peer.
  MatchHook<Arrival> by_id;
  ListHook turn_hook;
};

struct UnexpectedMessage {
  Peer& peer;
  wire::Tag tag;
  memory::Span payload;  // Aligned to 16, never null, and the caller's until it is given back.
};

// Keeps arrivals in ordinary memory, so that receive buffers are never held, and charges each to
// its peer's backlog.
class Mailroom : Immovable {
 public:
  explicit Mailroom(const Options& options);
  ~Mailroom();

  BacklogBudgets& budgets() { return budgets_; }
  [[nodiscard]] std::size_t backlog_bytes() const;

  // These throw, with nothing changed, if the system has no memory.
  Arrival& keep(Peer& peer, wire::Backlog kind, wire::Tag tag, wire::Bytes payload);
  Arrival& keep(Peer& peer, const wire::Request& announcement);
  void discard(Arrival& arrival);

  // Peers take turns, one message each.
  void queue_unexpected(Arrival& arrival);
  void discard_unexpected_from(const Peer& peer);
  [[nodiscard]] std::uint64_t unexpected_arrivals() const { return unexpected_arrivals_; }
  [[nodiscard]] bool has_unexpected() const { return !turns_.empty(); }
  [[nodiscard]] Peer* next_unexpected_sender() {
    return has_unexpected() ? &turns_.front().peer : nullptr;
  }
  UnexpectedMessage take_unexpected();
  // False, with no harm done, if take_unexpected() did not hand this out.
  bool give_back(std::byte* payload);

  void trim();

 private:
  Arrival& create(Peer& peer, wire::Backlog kind, wire::Tag tag, std::size_t bytes);
  void forget(Arrival& arrival);

  BacklogBudgets budgets_;
  memory::Pool records_;
  memory::Pool payloads_;
  MatchTable<Arrival, &Arrival::in_line, KeysOf::this_process> unexpected_;  // By peer.
  List<Arrival, &Arrival::turn_hook> turns_;  // The oldest of each peer.
  std::uint64_t unexpected_arrivals_ = 0;
};

}  // namespace sluice::protocol
