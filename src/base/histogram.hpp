#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "base/clock.hpp"

namespace sluice {

// Durations, in buckets whose upper bounds double from 1 us to 67 s. One more takes the rest.
class Histogram {
 public:
  static constexpr Duration kFirstBound = std::chrono::microseconds{1};
  static constexpr std::size_t kBounds = 27;

  void add(Duration duration, std::uint32_t times = 1) {
    const auto units = static_cast<std::uint64_t>((duration - Duration{1}) / kFirstBound);
    counts_[std::min(static_cast<std::size_t>(std::bit_width(units)), kBounds)] += times;
    sum_ns_ += static_cast<std::uint64_t>(duration.count()) * times;
  }

  [[nodiscard]] const auto& counts() const { return counts_; }
  [[nodiscard]] std::uint64_t sum_ns() const { return sum_ns_; }

 private:
  std::array<std::uint64_t, kBounds + 1> counts_{};
  std::uint64_t sum_ns_ = 0;
};

}  // namespace sluice
