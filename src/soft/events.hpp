#pragma once

#include <sys/eventfd.h>

#include <list>
#include <optional>
#include <utility>

#include "soft/descriptor.hpp"

namespace sluice::soft {

// Waits as a read would: throws EAGAIN if the descriptor is non-blocking.
void await_readable(int fd);

// A queue whose descriptor is readable while it holds anything. The caller does the locking.
template <class Event>
class EventQueue {
 public:
  [[nodiscard]] int fd() const { return signal_.get(); }

  void push(Event event) {
    events_.push_back(std::move(event));
    eventfd_write(fd(), 1);
  }

  std::optional<Event> pop() {
    if (events_.empty()) return std::nullopt;
    std::optional<Event> event = std::move(events_.front());
    events_.pop_front();
    lower_if_empty();
    return event;
  }

  void discard_if(const auto& condition) {
    if (events_.remove_if(condition) > 0) lower_if_empty();
  }

 private:
  void lower_if_empty() {
    eventfd_t count = 0;
    if (events_.empty()) eventfd_read(fd(), &count);
  }

  Descriptor signal_{eventfd(0, EFD_CLOEXEC)};
  std::list<Event> events_;
};

}  // namespace sluice::soft
