#pragma once

#include <algorithm>
#include <chrono>

#include "base/clock.hpp"
#include "base/options.hpp"

namespace sluice::connect {

// Spaces out new callers. At full speed, a crowd's handshakes would take the lock, the processor
// and the adapter's firmware from the peers that are there already.
class Turnstile {
 public:
  static constexpr int kBurst = 64;
  static constexpr Duration kGap = std::chrono::microseconds{800};

  // Books a turn, and returns how far off it is. If the line is full, the caller passes at once.
  Duration take_turn(Instant now, const Options& options) {
    const Instant turn = std::max(last_turn_, now - kBurst * kGap) + kGap;
    if (turn - now > longest_wait(options)) return {};
    last_turn_ = turn;
    return std::max(turn - now, Duration{});
  }

 private:
  // Those who wait must not fill the table of handshakes, or redials would queue behind them.
  static Duration longest_wait(const Options& options) {
    return std::min<Duration>(options.max_handshakes * kGap * 7 / 8, options.peer_timeout / 10);
  }

  Instant last_turn_ = Instant::min();
};

}  // namespace sluice::connect
