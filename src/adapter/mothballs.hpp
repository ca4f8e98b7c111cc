#pragma once

#include <chrono>
#include <list>
#include <utility>

#include "base/assert.hpp"
#include "base/timers.hpp"
#include "verbs/queue_pair.hpp"

namespace sluice::adapter {

// Queue pairs that are fenced, and wait to be destroyed. Soft-RoCE's destroy blocks while a packet
// of the queue pair waits for ARP, which takes three seconds to fail.
class Mothballs : Immovable {
 public:
  explicit Mothballs(Timers& timers) : timers_{timers} {}

  // If it cannot be reset or kept, it is destroyed now.
  void put_away(verbs::QpHandle queue_pair) noexcept {
    if (!verbs::apply(*queue_pair, verbs::to_state(IBV_QPS_RESET))) return;
    static_cast<void>(attempt([&] { kept_.emplace_back(timers_.now(), std::move(queue_pair)); }));
    if (!timer_.running()) timers_.start(timer_, kStay);
  }
  [[nodiscard]] bool empty() const { return kept_.empty(); }

 private:
  static constexpr Duration kStay = std::chrono::seconds{4};

  void destroy_old() {
    while (!kept_.empty() && timers_.now() - kept_.front().first >= kStay) kept_.pop_front();
    if (!kept_.empty()) timers_.start(timer_, kept_.front().first + kStay - timers_.now());
  }

  Timers& timers_;
  std::list<std::pair<Instant, verbs::QpHandle>> kept_;
  Timer timer_{[this] { destroy_old(); }};
};

}  // namespace sluice::adapter
