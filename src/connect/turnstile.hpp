#pragma once

#include <algorithm>
#include <chrono>

#include "base/clock.hpp"

namespace sluice::connect {

// Spaces out new callers. At full speed, a crowd's handshakes would take the lock, the processor
// and the adapter's firmware from the peers that are there already.
class Turnstile {
 public:
  static constexpr int kBurst = 64;
  // So many get through in half of the time that a caller waits.
  static constexpr int kLargestCrowd = 10'000;

  // Books a turn, and returns how far off it is.
  Duration take_turn(Instant now, Duration peer_timeout) {
    constexpr Duration kLongestGap = std::chrono::microseconds{500};
    const Duration gap = std::min(kLongestGap, peer_timeout / 2 / kLargestCrowd);
    last_turn_ = std::max(last_turn_, now - kBurst * gap) + gap;
    return std::max(last_turn_ - now, Duration{});
  }

 private:
  Instant last_turn_ = Instant::min();
};

}  // namespace sluice::connect
