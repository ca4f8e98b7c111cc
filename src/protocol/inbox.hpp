#pragma once

#include <optional>

#include "protocol/transfer.hpp"

namespace sluice::protocol {

class Inbound;

// Matches one peer's messages to receives by tag, first in, first out on both sides.
class Inbox : Immovable {
 public:
  Inbox(Peer& peer, EngineContext& shared);

  void receive_through(const std::string& port) { share_.receive_through(port); }

  // Gives the receive the oldest unclaimed message with its tag, if there is one.
  bool claim(Operation& receive);
  void wait(Operation& receive) { waiting_.push(receive, key_of_tag(receive.posting.tag)); }
  void withdraw(Operation& receive) { waiting_.erase(receive); }

  // False if no receive waits for it.
  bool deliver(wire::Tag tag, wire::Bytes payload);
  Status on_unclaimed(const wire::Eager& message);
  Status on_unexpected(const wire::Unexpected& message);
  Status on_request(const wire::Request& request);
  Status on_done(const wire::Done& done, const session::Carrier& carrier);
  void on_abort(const wire::Abort& abort);

  [[nodiscard]] bool has_waiting() const { return !waiting_.empty(); }
  [[nodiscard]] bool has_unclaimed() const { return !unclaimed_.empty(); }
  [[nodiscard]] std::optional<session::Progress> progress_of(wire::TransferId id);
  // Whether a receive with this tag would get a message that has arrived whole.
  [[nodiscard]] bool has_payload_for(wire::Tag tag) {
    const Arrival* const next = unclaimed_.oldest(key_of_tag(tag));
    return next != nullptr && next->payload_data != nullptr;
  }
  void fail_waiting(Errc code);
  void discard_unclaimed();
  // The peer is gone for good. Its messages stay, unless departed peers have left too many.
  void on_departed();

 private:
  static std::uint64_t key_of_tag(wire::Tag tag) { return static_cast<std::uint32_t>(tag); }

  void fill(Operation& receive, wire::Bytes payload);
  Status meet(Operation& receive, const wire::Request& request);
  Inbound* find_transfer(wire::TransferId id);
  bool has_lone_transfer();
  void read_ahead_of(const Operation& receive) noexcept;
  void discard(Arrival& arrival);
  void shrink_tables();
  void forfeit(wire::Backlog kind);
  Result<Arrival*> keep(wire::Backlog kind, wire::Tag tag, wire::Bytes payload);
  [[nodiscard]] Status check_hold(wire::Backlog kind) const;
  [[gnu::cold]] void refuse_too_large(Operation& receive, std::size_t bytes);
  [[gnu::cold]] void log_too_large(const Operation& receive, std::size_t bytes);

  Peer& peer_;
  EngineContext& shared_;
  MatchTable<Operation, &Operation::match, KeysOf::this_process> waiting_;
  MatchTable<Arrival, &Arrival::in_line> unclaimed_{secret_hash_seed()};
  MatchTable<Arrival, &Arrival::by_id> announced_{secret_hash_seed()};
  TransferTable transfers_{secret_hash_seed()};
  wire::TransferId newest_met_{};  // By a receive.
  Share share_;
};

}  // namespace sluice::protocol
