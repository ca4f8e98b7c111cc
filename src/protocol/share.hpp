#pragma once

#include <cstddef>
#include <memory>

#include "protocol/chores.hpp"

namespace sluice::protocol {

// One peer's share of lockable memory in one direction, counted in steps. Its transfers take
// turns, and a peer that stops can sit on no more than this.
class Share : Immovable {
 public:
  struct Claimant {
    Chore& chore;
    ListHook hook{};
  };

  struct Leave {
    std::size_t steps = 0;
    void operator()(Share* share) const;
  };
  using Pass = std::unique_ptr<Share, Leave>;

  Share(Chores& chores, const memory::PinBudget& budget) : chores_{chores}, budget_{budget} {}

  // Null if the claimant must wait; its chore is scheduled when it is next.
  Pass enter(Claimant& claimant, std::size_t steps);
  void withdraw(Claimant& claimant);

 private:
  [[nodiscard]] bool has_room() const { return used_steps_ < budget_.steps_per_peer(); }
  void call_next();

  Chores& chores_;
  const memory::PinBudget& budget_;
  std::size_t used_steps_ = 0;
  List<Claimant, &Claimant::hook> waiting_;
};

}  // namespace sluice::protocol
