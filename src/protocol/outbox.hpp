#pragma once

#include <array>
#include <cstdint>

#include "protocol/transfer.hpp"

namespace sluice::protocol {

inline std::size_t whole_bytes(const Posting& send) {
  return sizeof(wire::EagerLayout) + send.buffers.bytes();
}

inline void encode_whole(wire::Space space, const Posting& send) {
  const wire::Type type = send.kind == Kind::send ? wire::Type::eager : wire::Type::unexpected;
  send.buffers.gather(wire::encode_eager(space, type, send.tag));
}

// One peer's sends, in the order of their posts, until each has been handed to the session: whole
// if it is small, else as the announcement of a transfer.
class Outbox : Immovable {
 public:
  Outbox(Peer& peer, EngineContext& shared);

  // Copies a small message straight into a quiet session, which needs no record of it at all.
  bool send_at_once(session::Session& session, const Posting& posting);
  // The short way of the same.
  [[nodiscard]] bool is_clear_for_inline(const session::Session& session,
                                         const Posting& posting) const;
  static void send_inline(session::Session& session, const Posting& posting);
  void queue(Operation& send) { queue_.push_back(send); }
  bool send_next(session::Session& session) {
    return (!queue_.empty() || any_set_aside_) && send_waiting(session);
  }

  Status on_grant(const wire::Grant& grant, Rail& rail);
  Status on_reject(const wire::Reject& reject);
  Status on_receipt(const wire::Receipt& receipt);

  [[nodiscard]] bool empty() const;
  // The oldest such send that is still here.
  Operation* find(const Likeness& wanted);
  void fail_waiting(Errc code);

 private:
  [[nodiscard]] bool is_clear(const session::Session& session) const;
  bool send_waiting(session::Session& session);
  void sort_out_held(wire::Holds holds);
  // Takes it off the queue, unless this throws.
  void encode_front(wire::Space space, wire::Holds holds);
  [[nodiscard]] bool was_announced(wire::TransferId id) const { return key_of(id) < next_id_; }

  Peer& peer_;
  EngineContext& shared_;
  OperationList queue_;
  // Sends that the peer is holding back, by their kind: one kind does not wait for the other.
  std::array<OperationList, 2> set_aside_;
  bool any_set_aside_ = false;
  TransferTable transfers_;
  Share share_;
  std::uint64_t next_id_ = 1;
};

inline bool Outbox::is_clear(const session::Session& session) const {
  return queue_.empty() && !any_set_aside_ && !session.peer_holds().any();
}

inline bool Outbox::is_clear_for_inline(const session::Session& session,
                                        const Posting& posting) const {
  return is_clear(session) && session.is_clear_for_inline(whole_bytes(posting));
}

inline void Outbox::send_inline(session::Session& session, const Posting& posting) {
  session.send_inline(whole_bytes(posting),
                      [&](wire::Space space) { encode_whole(space, posting); });
}

}  // namespace sluice::protocol
