#include "base/descriptor.hpp"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace sluice {

Result<Descriptor> Descriptor::from_call(int returned, std::string_view attempt) {
  if (returned < 0) return system_failure(errno, attempt);
  return Descriptor{returned};
}

void Descriptor::close() {
  if (number_ >= 0) ::close(std::exchange(number_, -1));
}

Status make_nonblocking(int descriptor) {
  const int flags = fcntl(descriptor, F_GETFL);
  if (flags < 0 || fcntl(descriptor, F_SETFL, flags | O_NONBLOCK) < 0) {
    return system_failure(errno, "cannot make a descriptor non-blocking");
  }
  return {};
}

Status check_spare_descriptors(std::string_view attempt) {
  std::array<Descriptor, 3> spare;
  for (Descriptor& descriptor : spare) {
    auto opened = Descriptor::from_call(eventfd(0, EFD_CLOEXEC), attempt);
    if (!opened) return forward_failure(opened);
    descriptor = std::move(*opened);
  }
  return {};
}

Result<Bell> Bell::create() {
  auto event =
      Descriptor::from_call(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "cannot create an eventfd");
  if (!event) return forward_failure(event);
  return Bell{std::move(*event)};
}

void Bell::ring() const { eventfd_write(event_.number(), 1); }

void Bell::silence() const {
  eventfd_t rings = 0;
  eventfd_read(event_.number(), &rings);
}

Result<ReadySet> ReadySet::create() {
  auto epoll = Descriptor::from_call(epoll_create1(EPOLL_CLOEXEC), "cannot create an epoll set");
  if (!epoll) return forward_failure(epoll);
  return ReadySet{std::move(*epoll)};
}

Status ReadySet::add(int member) const {
  epoll_event event{.events = EPOLLIN, .data = {}};
  if (epoll_ctl(epoll_.number(), EPOLL_CTL_ADD, member, &event) != 0) {
    return system_failure(errno, "cannot watch a descriptor");
  }
  return {};
}

void ReadySet::remove(int member) const {
  epoll_ctl(epoll_.number(), EPOLL_CTL_DEL, member, nullptr);
}

}  // namespace sluice
