#pragma once

#include <bit>
#include <cstddef>
#include <memory>
#include <optional>

#include "protocol/engine_context.hpp"
#include "protocol/gaps.hpp"
#include "protocol/share.hpp"

namespace sluice::protocol {

using session::Rail;

// One end of a rendezvous:
//
//   sender                         receiver
//      |-------- request (RTS) ------->|
//      |<------- grant (CTS) ----------|  \  once toward a stock peer,
//      |-------- RDMA writes --------->|   > otherwise as often as the
//      |-------- done ---------------->|  /  receiver's memory demands
//      |<------- receipt --------------|  only if the session can resume
//
// The receiver picks a rail for each grant. When a link is lost both ends forget its grants, and
// the receiver grants afresh what has no done message.
//
// Events only change its state and schedule it. finish() alone reports the operation,
// and only when the transfer holds no memory any more: after that no adapter touches the buffers.
class Transfer : public JobOwner {
 public:
  virtual ~Transfer();

  // Offers the session one request from what it has to say; false if the session had no room.
  virtual bool post_control(session::Session& session) = 0;
  void cancel();
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  // If not, it can go on from a copy of the operation's buffers.
  [[nodiscard]] virtual bool is_tied_to_buffers() const = 0;
  // Whether a job is reading those buffers, although it is not tied to them.
  [[nodiscard]] virtual bool is_copying_early() const { return false; }
  // Before a rail's queue pair is destroyed, and then one of the other two.
  virtual void before_link_ends(const Rail& /*rail*/) {}
  void on_link_lost(const Rail& rail);
  void on_session_ended(const Rail& main, Errc code);

  ListHook peer_hook;
  ListHook control_hook;
  MatchHook<Transfer> by_id;

 protected:
  // The bytes that one job is to make ready, and the device that they are for.
  struct Stretch {
    memory::Cursor cursor;
    std::size_t offset;
    std::size_t bytes;
    std::shared_ptr<memory::Domain> domain;
  };

  Transfer(Peer& peer, Share& share, const memory::BufferList& buffers, wire::TransferId id,
           std::size_t bytes);

  // Only a receiver that reads ahead begins without one.
  void serve(Operation& operation);
  [[nodiscard]] bool has_operation() const { return operation_ != nullptr; }

  // Ends early if that can be done by agreement; the deadline takes care of the rest.
  virtual void try_to_cancel() = 0;
  // The peer has not agreed in time.
  virtual void stop_waiting() {}
  // Forgets all that it has there.
  virtual void let_go_of(const Rail& rail) = 0;
  // After that, if the session goes on.
  virtual void take_stock() {}
  // Whether it waits for the peer or the adapter there.
  [[nodiscard]] virtual bool depends_on(const Rail& rail) const = 0;
  // No more messages for it are expected, and no more memory is wanted.
  virtual void on_concluded() = 0;

  // The first conclusion stands.
  void conclude(Errc outcome);
  [[nodiscard]] bool concluded() const { return outcome_.has_value(); }
  [[nodiscard]] bool succeeded() const { return outcome_ == Errc::none; }
  [[nodiscard]] Operation& operation() const {
    SLUICE_ASSERT(has_operation());
    return *operation_;
  }
  void schedule() { shared_.scheduler.schedule(*this); }

  // As much of the front of `wanted` as it may pin now, if any. The lease then goes with the
  // memory.
  std::optional<Stretch> claim_stretch(Rail& rail, Extent wanted, Share::Cut cut);
  [[nodiscard]] std::size_t copy_limit_on(const Rail& rail) const;
  // A claim whose memory was refused stands, and is for the same rail when it is tried again.
  [[nodiscard]] Rail* claimed_rail() const { return lease_ ? rail_ : nullptr; }
  // Whether the stretch that was claimed last still has a use.
  [[nodiscard]] bool wants_stretch() const { return lease_ != nullptr && !concluded(); }
  void stop_claiming() { share_.withdraw(waiter_); }
  void drop_claim() { lease_.reset(); }
  Share::Lease take_lease();
  // After memory was refused: nothing if it now waits for some, else the code to give up with.
  std::optional<Errc> wait_or_give_up(const Error& refusal, memory::PinUse use);
  // For a step that has failed half-way: the code to give up with.
  Errc give_up(const Error& error);
  // For a finish() that holds no memory. This may be the last thing that the transfer does.
  void report_if_concluded();

  Peer& peer_;
  EngineContext& shared_;
  const wire::TransferId id_;
  const std::size_t bytes_;
  memory::Cursor cursor_;  // Where the last stretch began.

 private:
  void on_cancel_overdue();
  void evict_silent_holder();
  bool hopeless(const Error& refusal);

  Operation* operation_ = nullptr;
  Share& share_;
  Share::Waiter waiter_{*this};
  Share::Lease lease_;
  Rail* rail_ = nullptr;  // Of the lease.
  std::optional<Errc> outcome_;
  std::optional<Duration> too_large_since_;  // In shortage time.
  bool cancelled_ = false;
  Timer cancel_deadline_;
};

using TransferTable = MatchTable<Transfer, &Transfer::by_id>;

inline std::uint64_t key_of(wire::TransferId id) { return static_cast<std::uint64_t>(id); }

wire::StopReason reason_for(Errc code);
Errc code_for(wire::StopReason reason);

// For a job. Memory that the system lacks is worth waiting for, as lockable memory is.
auto try_for_memory(auto&& step) noexcept {
  return attempt([&]() -> decltype(step()) {
    try {
      return step();
    } catch (const std::bad_alloc&) {
      return failure(Errc::no_buffers, "out of memory");
    }
  });
}

// Shares do not count the slabs that are pinned around their steps, nor the other direction, so a
// step may not fit. A part of what is left then does, and leaves some for the next peer.
auto try_for_step(const memory::PinBudget& budget, memory::PinUse use, std::size_t bytes,
                  auto&& pin) noexcept {
  return try_for_memory([&] {
    auto pinned = pin(bytes);
    if (pinned || pinned.error().code != Errc::no_memory) return pinned;
    const std::size_t fewer = std::bit_floor(budget.room_for(use) / 4);
    return fewer >= memory::PinBudget::kLeastStep && fewer < bytes ? pin(fewer) : std::move(pinned);
  });
}

}  // namespace sluice::protocol
