#pragma once

#include <unistd.h>

#include <cerrno>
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

}  // namespace sluice::soft
