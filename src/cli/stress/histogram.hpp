#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstdint>

#include "cli/units.hpp"

namespace sluice::cli::stress {

// Durations to within 2%, in fixed space that many processes can add to at once.
class Histogram {
 public:
  void record(Duration duration) {
    buckets_[bucket_of(static_cast<std::uint64_t>(duration.count()))].fetch_add(
        1, std::memory_order_relaxed);
  }

  [[nodiscard]] std::uint64_t count() const {
    std::uint64_t total = 0;
    for (const auto& bucket : buckets_) total += bucket;
    return total;
  }

  // The duration that `percent` of those recorded do not exceed; 0 if there are none.
  [[nodiscard]] Duration percentile(double percent) const {
    const auto rank =
        static_cast<std::uint64_t>(std::ceil(static_cast<double>(count()) * percent / 100));
    std::uint64_t seen = 0;
    for (std::size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
      seen += buckets_[bucket];
      if (seen >= rank) return Duration{middle_of(bucket)};
    }
    return Duration::max();
  }

 private:
  // Each power of two is divided into this many buckets.
  static constexpr std::size_t kSteps = 32;

  static std::size_t bucket_of(std::uint64_t value) {
    const auto shift = static_cast<std::size_t>(std::bit_width(value / (2 * kSteps)));
    return (shift * kSteps) + (value >> shift);
  }

  static std::uint64_t middle_of(std::size_t bucket) {
    const std::size_t shift = std::max<std::size_t>(bucket / kSteps, 1) - 1;
    return ((bucket - (shift * kSteps)) << shift) + ((std::uint64_t{1} << shift) / 2);
  }

  std::array<std::atomic<std::uint64_t>, 60 * kSteps> buckets_{};
};

}  // namespace sluice::cli::stress
