#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>

#include "memory/fair_shares.hpp"
#include "protocol/grant_budget.hpp"
#include "protocol/scheduler.hpp"

namespace sluice::protocol {

class Peer;
struct Shares;

// One peer's share of lockable memory in one direction. Its transfers take turns, and a peer that
// stops can sit on no more than this: a few steps, which get fewer and shorter as others hold more.
class Share : Immovable {
 public:
  struct Waiter {
    JobOwner& owner;
    ListHook hook{};
  };

  // What it has granted through one port.
  struct PortAccount {
    PortAccount(GrantBudget& port, Share& share)
        : budget{port}, account{.on_turn = [&share] { share.call_next(); }} {}

    GrantBudget& budget;
    GrantBudget::Account account;
  };

  struct Release {
    std::size_t steps = 0;
    std::size_t bytes = 0;
    PortAccount* port = nullptr;
    bool pinned = false;
    void operator()(Share* share) const;
  };
  using Lease = std::unique_ptr<Share, Release>;

  enum class Cut : std::uint8_t { in_steps, whole };

  Share(Peer& peer, Shares& all, memory::PinUse use);

  // For receiving, before the first grant through that port.
  void receive_through(const std::string& port);

  // For the first step of `bytes`, or for all of them. Null if the waiter must wait; its owner is
  // scheduled when it is next.
  Lease enter(Waiter& waiter, std::size_t bytes, Cut cut, const std::string& port);
  void withdraw(Waiter& waiter);
  // The lease has got its memory, and from now on it is up to the peer when that comes back.
  void note_pinned(Lease& lease);
  // Another peer that has given none of its memory back for this long of a shortage, if any has.
  [[nodiscard]] Peer* other_silent_for(Duration time) const;

  ListHook holder_hook;

 private:
  [[nodiscard]] std::size_t fair_bytes() const;
  [[nodiscard]] std::size_t step_bytes() const;
  [[nodiscard]] bool has_room() const;
  void await_turn_at(PortAccount* port);
  void note_moved();
  void call_next();

  Peer& peer_;
  Shares& all_;
  memory::FairShares& direction_;
  std::map<std::string, PortAccount> ports_;  // Only for receiving.
  PortAccount* awaited_port_ = nullptr;
  std::size_t used_steps_ = 0;
  std::size_t used_bytes_ = 0;
  std::size_t pinned_passes_ = 0;
  Duration moved_at_{};  // In shortage time.
  List<Waiter, &Waiter::hook> waiting_;
};

// What the shares of all peers have in common.
struct Shares {
  Timers& timers;
  Scheduler& scheduler;
  const memory::PinBudget& budget;
  std::map<std::string, GrantBudget> grants_by_port{};
  memory::FairShares granting{};
  memory::FairShares sending{};
  List<Share, &Share::holder_hook> holders{};  // Of pinned memory, the longest silent first.
};

}  // namespace sluice::protocol
