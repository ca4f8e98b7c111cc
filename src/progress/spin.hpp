#pragma once

#include <algorithm>
#include <array>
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
    const Duration most = longest(now);
    length_ = std::clamp(gap > most ? length_ / 2 : std::max(length_, 2 * gap), kShortest, most);
  }

  void on_bulk_work(Instant now) { bulk_at_ = now; }

  // Interrupts take less, so one as long as this has let another thread do real work.
  void on_yielded(Instant from, Instant to) {
    constexpr Duration kLong = std::chrono::microseconds{500};
    if (to - from > kLong) core_wanted_at_ = to;
  }

  // A sleep that ran its full time shows what a wake-up costs here. Waiting for a busy core is no
  // part of that, so the quickest of the last few counts.
  void on_woken(Duration asked, Duration slept) {
    if (asked > std::chrono::milliseconds{50}) return;  // Linux lets those run 0.1% over.
    std::shift_right(lateness_.begin(), lateness_.end(), 1);
    lateness_.front() = slept - asked;
  }

  [[nodiscard]] Way way_at(Instant now) const {
    const Duration gap = now - traffic_at_;
    if (gap >= fixed_.value_or(length_)) return Way::sleep;
    return fixed_ ? Way::poll : Way::yield;  // The thread that is to answer may want this core.
  }

 private:
  static constexpr Duration kShortest = std::chrono::microseconds{100};
  static constexpr Duration kUsualLongest = std::chrono::milliseconds{2};
  static constexpr Duration kLongestEver = std::chrono::milliseconds{20};
  static constexpr Duration kUnknown = Duration::max();

  // Beyond this a wake-up adds little to a gap. Deep sleep states and hypervisors move it up, but
  // not while other threads want the core for bulk data.
  [[nodiscard]] Duration longest(Instant now) const {
    constexpr int kWakeUps = 32;
    const Duration wake_up = std::ranges::min(lateness_);
    const bool is_in_the_way = now - std::min(bulk_at_, core_wanted_at_) < kLongestEver;
    if (wake_up == kUnknown || is_in_the_way) return kUsualLongest;
    return std::clamp(kWakeUps * wake_up, kUsualLongest, kLongestEver);
  }

  std::optional<Duration> fixed_;
  Duration length_ = kShortest;
  Instant traffic_at_;
  Instant bulk_at_;
  Instant core_wanted_at_;
  std::array<Duration, 4> lateness_{kUnknown, kUnknown, kUnknown, kUnknown};
};

}  // namespace sluice::progress
