#pragma once

#include <span>
#include <vector>

#include "cli/stress/member.hpp"
#include "cli/stress/random.hpp"
#include "cli/stress/settings.hpp"

namespace sluice::cli::stress {

// Deals out faults at a steady pace. It draws from a shuffled deck, so that even a short run has
// every kind in each role.
class FaultDealer {
 public:
  // Either span may be empty.
  FaultDealer(const Settings& settings, std::span<Member> servers, std::span<Member> clients);

  void tend(Clock::time_point now);

 private:
  struct Card {
    FaultKind fault;
    std::span<Member> among;
  };

  Duration interval_;
  Random random_;
  std::vector<Card> deck_;
  std::size_t dealt_ = 0;
  Clock::time_point next_at_;
};

}  // namespace sluice::cli::stress
