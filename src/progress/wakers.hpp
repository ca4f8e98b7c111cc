#pragma once

#include <sys/epoll.h>

#include <chrono>
#include <utility>

#include "base/descriptor.hpp"

namespace sluice::progress {

// What ends a thread's sleep on the adapters: a completion event, or a bell. They stay in one epoll
// set, since handing them to poll() for each sleep costs an idle server a tenth more.
class Wakers {
 public:
  static Result<Wakers> create(int completion_descriptor);

  // False if the time ran out. A signal, or `watched` if it is not -1, ends it too.
  [[nodiscard]] bool sleep(std::chrono::milliseconds most, int watched) const {
    const auto most_ms = static_cast<int>(most.count());
    if (watched >= 0) return sleep_watching(most_ms, watched);
    epoll_event event;
    return epoll_wait(set_.descriptor(), &event, 1, most_ms) != 0;
  }

  // These two need the engine's lock.
  void ring() {
    if (!std::exchange(rung_, true)) bell_.ring();
  }
  void silence() {
    if (std::exchange(rung_, false)) bell_.silence();
  }

 private:
  Wakers(ReadySet set, Bell bell) : set_{std::move(set)}, bell_{std::move(bell)} {}

  [[nodiscard]] bool sleep_watching(int most_ms, int watched) const;

  ReadySet set_;
  Bell bell_;
  bool rung_ = false;
};

}  // namespace sluice::progress
