// File descriptors, and the two kinds that the library waits on.
#pragma once

#include <utility>

#include "base/error.hpp"

namespace sluice {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_{number} {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  Descriptor(Descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { close(); }

  // Takes over what a system call has just returned, or explains its errno.
  static Result<Descriptor> from_call(int returned, std::string_view attempt);

  [[nodiscard]] int number() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  void close();

 private:
  int number_ = -1;
};

Status make_nonblocking(int descriptor);

// For use before a library call that would blame something else for running out of them.
Status check_spare_descriptors(std::string_view attempt);

// Wakes a thread that polls its descriptor. Ringing needs no resource, so it cannot fail.
class Bell {
 public:
  static Result<Bell> create();

  [[nodiscard]] int descriptor() const { return event_.number(); }
  void ring() const;
  void silence() const;

 private:
  explicit Bell(Descriptor event) : event_{std::move(event)} {}
  Descriptor event_;
};

// One descriptor that is readable while any of its members is.
class ReadySet {
 public:
  static Result<ReadySet> create();

  [[nodiscard]] int descriptor() const { return epoll_.number(); }
  [[nodiscard]] Status add(int member) const;
  void remove(int member) const;

 private:
  explicit ReadySet(Descriptor epoll) : epoll_{std::move(epoll)} {}
  Descriptor epoll_;
};

}  // namespace sluice
