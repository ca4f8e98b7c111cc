#pragma once

#include <algorithm>
#include <optional>

#include "base/clock.hpp"

namespace sluice::progress {

// When the control thread next checks that the application still polls. A check takes the lock from
// the application, so they get rarer while it is found there. When it is away, or nothing moves,
// there are none: the control thread watches the completion queues instead.
class Attendance {
 public:
  struct Finding {
    bool polled;
    bool traffic;
  };

  explicit Attendance(Instant now) : checked_at_{now} {}

  [[nodiscard]] bool watches() const { return !period_; }
  [[nodiscard]] Instant due() const { return period_ ? checked_at_ + *period_ : Instant::max(); }

  // What has happened since the last check.
  void on_checked(Finding found, Instant now) {
    checked_at_ = now;
    if (!found.polled || (period_ == kLongest && !found.traffic)) {
      period_.reset();
    } else {
      period_ = period_ ? std::min(2 * *period_, kLongest) : kShortest;
    }
  }

 private:
  static constexpr Duration kShortest = std::chrono::milliseconds{10};
  static constexpr Duration kLongest = std::chrono::milliseconds{40};

  std::optional<Duration> period_ = kShortest;
  Instant checked_at_;
};

}  // namespace sluice::progress
