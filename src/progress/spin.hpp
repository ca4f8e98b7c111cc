#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "base/clock.hpp"

namespace sluice::progress {

// How a waiting thread passes the time since the last traffic. A wake-up costs more than a short
// gap, so it spins through gaps like the recent ones, and soon stops where they were too long.
class Spin {
 public:
  enum class Way : std::uint8_t { poll, yield, sleep };

  // With a fixed length it never yields.
  explicit Spin(std::optional<Duration> fixed) : fixed_{fixed} {}

  [[nodiscard]] bool adapts() const { return !fixed_; }

  void on_traffic(Instant now) {
    const Duration gap = now - std::exchange(traffic_at_, now);
    length_ =
        std::clamp(gap > kLongest ? length_ / 2 : std::max(length_, 2 * gap), kShortest, kLongest);
  }

  [[nodiscard]] Way way_at(Instant now) const {
    const Duration gap = now - traffic_at_;
    if (gap >= fixed_.value_or(length_)) return Way::sleep;
    return fixed_ ? Way::poll : Way::yield;  // The thread that is to answer may want this core.
  }

 private:
  static constexpr Duration kShortest = std::chrono::microseconds{100};
  static constexpr Duration kLongest = std::chrono::milliseconds{2};

  std::optional<Duration> fixed_;
  Duration length_ = kShortest;
  Instant traffic_at_;
};

}  // namespace sluice::progress
