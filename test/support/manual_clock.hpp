#pragma once

#include "base/clock.hpp"

namespace sluice::test {

class ManualClock final : public Clock {
 public:
  [[nodiscard]] Instant now() const override { return now_; }
  void advance(Duration time) { now_ += time; }

 private:
  Instant now_{std::chrono::hours{1}};
};

}  // namespace sluice::test
