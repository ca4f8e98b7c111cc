#pragma once

#include <atomic>

#include "base/clock.hpp"

namespace sluice::test {

class ManualClock final : public Clock {
 public:
  [[nodiscard]] Instant now() const override { return now_; }
  void advance(Duration time) { now_ = now() + time; }

 private:
  std::atomic<Instant> now_{Instant{std::chrono::hours{1}}};  // Control threads may read it.
};

}  // namespace sluice::test
