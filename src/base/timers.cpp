#include "base/timers.hpp"

namespace sluice {

void Timers::start_on_beat(Timer& timer, Duration period) {
  // The nearest multiple, so that a beat is never much shorter than its period.
  const Duration from = now().time_since_epoch() + period / 2;
  start_at(timer, Instant{(from / period + 1) * period});
}

void Timers::start_at(Timer& timer, Instant deadline) {
  timer.stop();
  timer.deadline_ = deadline;
  const auto place = running_.insert(timer);
  if (place == running_.begin() && wake_) wake_();
}

std::optional<Instant> Timers::next_deadline() const {
  if (running_.empty()) return std::nullopt;
  return running_.begin()->deadline_;
}

void Timers::run_due(Duration longest, Aside aside) {
  aside_ = std::move(aside);
  const Instant present = now();
  while (!running_.empty() && running_.begin()->deadline_ <= present) {
    Timer& timer = *running_.begin();
    timer.stop();
    const std::function<void()> action = timer.action_;  // The action may destroy the timer.
    action();
    if (now() - present > longest) break;
  }
  aside_ = nullptr;
}

}  // namespace sluice
