#include "connect/socket.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>

#include <cerrno>
#include <utility>

namespace sluice::connect {
namespace {

constexpr int kBacklog = 16384;

void turn_on(const Descriptor& socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.number(), level, option, &on, sizeof on);
}

Result<Descriptor> open_socket(int family) {
  return Descriptor::from_call(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                               "cannot create a socket");
}

Descriptor open_socket_from(const std::optional<IpAddress>& source, int family) {
  Descriptor descriptor = must(open_socket(family));
  // A closed connection's port must not keep a server on this host from listening on it.
  turn_on(descriptor, SOL_SOCKET, SO_REUSEADDR);
  if (!source) return descriptor;
  SocketAddress local{IpEndpoint{*source, 0}};
  turn_on(descriptor, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT);
  if (bind(descriptor.number(), local.raw(), local.size()) != 0) {
    const int error_number = errno;
    give_up(system_failure(error_number, "TCP from " + source->to_string()));
  }
  return descriptor;
}

}  // namespace

Socket::Socket(Loop& loop, Descriptor descriptor)
    : loop_{&loop}, descriptor_{std::move(descriptor)} {
  const auto outside = loop.unlocked();
  turn_on(descriptor_, IPPROTO_TCP, TCP_NODELAY);
}

Task<Socket> Socket::connect(Loop& loop, SocketAddress remote, std::optional<IpAddress> source) {
  Descriptor descriptor;
  int error_number = 0;
  {
    const auto outside = loop.unlocked();
    descriptor = open_socket_from(source, remote.family());
    if (::connect(descriptor.number(), remote.raw(), remote.size()) != 0) error_number = errno;
  }
  if (error_number == EINPROGRESS) {
    Readiness connected{loop, descriptor.number(), Interest::write};
    co_await connected;
    socklen_t size = sizeof error_number;
    getsockopt(descriptor.number(), SOL_SOCKET, SO_ERROR, &error_number, &size);
  }
  if (error_number != 0)
    give_up(system_failure(error_number, "TCP to " + remote.endpoint().to_string()));
  co_return Socket{loop, std::move(descriptor)};
}

Result<Descriptor> Socket::listen(SocketAddress local, Absence absence) {
  auto listener = open_socket(local.family());
  if (!listener) return listener;
  turn_on(*listener, SOL_SOCKET, SO_REUSEADDR);
  if (local.family() == AF_INET6) turn_on(*listener, IPPROTO_IPV6, IPV6_V6ONLY);
  if (absence == Absence::awaited) turn_on(*listener, IPPROTO_IP, IP_FREEBIND);
  if (bind(listener->number(), local.raw(), local.size()) != 0 ||
      ::listen(listener->number(), kBacklog) != 0) {
    const int error_number = errno;
    return system_failure(error_number, "cannot listen on " + local.endpoint().to_string());
  }
  return listener;
}

IpAddress Socket::local_address() const {
  SocketAddress local;
  socklen_t size = sizeof(sockaddr_storage);
  getsockname(descriptor_.number(), local.raw(), &size);
  return local.endpoint().address;
}

Task<std::size_t> Socket::read_some(wire::Space space) {
  for (;;) {
    const ssize_t count = receive(space, 0);
    if (count >= 0) co_return static_cast<std::size_t>(count);
    if (errno != EAGAIN && errno != EINTR) give_up(system_failure(errno, "the peer's socket"));
    Readiness readable{*loop_, descriptor_.number(), Interest::read};
    co_await readable;
  }
}

Task<> Socket::read(wire::Space space) {
  while (!space.empty()) {
    const std::size_t count = co_await read_some(space);
    if (count == 0) give_up(failure(Errc::reset, "the peer closed its socket"));
    space = space.subspan(count);
  }
}

Task<std::string> Socket::read_to_end(std::size_t most) {
  std::string all(most + 1, '\0');
  for (std::size_t filled = 0; filled <= most;) {
    const std::size_t count =
        co_await read_some(std::as_writable_bytes(std::span{all}).subspan(filled));
    if (count == 0) co_return all.substr(0, filled);
    filled += count;
  }
  give_up(failure(Errc::message_too_large, "the peer sent more than {}", size_text(most)));
}

bool Socket::peek(wire::Space space) const {
  return std::cmp_equal(receive(space, MSG_PEEK), space.size());
}

ssize_t Socket::receive(wire::Space space, int flags) const {
  const auto outside = loop_->unlocked();
  return recv(descriptor_.number(), space.data(), space.size(), flags);
}

bool Socket::hung_up() const {
  pollfd polled{descriptor_.number(), POLLRDHUP, 0};
  return poll(&polled, 1, 0) > 0;
}

void Socket::write(wire::Bytes bytes) {
  const auto outside = loop_->unlocked();
  send_all(bytes, 0);
}

void Socket::write_first(wire::Bytes bytes) {
  const auto outside = loop_->unlocked();
  send_all(bytes, MSG_MORE);
}

void Socket::write_from_engine(wire::Bytes bytes) { send_all(bytes, 0); }

Task<> Socket::write_slowly(std::string text) {
  for (std::string_view rest = text; !rest.empty();) {
    Readiness writable{*loop_, descriptor_.number(), Interest::write};
    co_await writable;
    const ssize_t count = send(descriptor_.number(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN) give_up(system_failure(errno, "the peer's socket"));
    if (count > 0) rest.remove_prefix(static_cast<std::size_t>(count));
  }
}

void Socket::send_all(wire::Bytes bytes, int flags) {
  errno = ENOBUFS;
  const ssize_t count =
      send(descriptor_.number(), bytes.data(), bytes.size(), MSG_NOSIGNAL | flags);
  if (std::cmp_not_equal(count, bytes.size())) give_up(system_failure(errno, "the peer's socket"));
}

// Descriptors are handed out lowest first, so this one's number tells how many are in use.
bool Socket::descriptors_are_short() const {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         std::cmp_greater(descriptor_.number(), limit.rlim_cur / 2);
}

}  // namespace sluice::connect
