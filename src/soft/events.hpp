#pragma once

#include <sys/eventfd.h>
#include <unistd.h>

#include <list>
#include <optional>
#include <utility>

#include "soft/failure.hpp"

namespace sluice::soft {

class Descriptor {
 public:
  Descriptor() = default;
  // Takes a system call's result, and throws its errno if it failed.
  explicit Descriptor(int fd) : fd_(fd) { require(fd >= 0, errno); }
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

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
