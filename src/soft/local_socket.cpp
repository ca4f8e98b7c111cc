#include "soft/local_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>

namespace sluice::soft {
namespace {

// Changes with the layout of anything that processes share.
constexpr const char* kPrefix = "sluice-soft-1.";

Descriptor open_socket(const std::string& name, int (*action)(int, const sockaddr*, socklen_t)) {
  const std::string full = kPrefix + std::to_string(geteuid()) + "." + name;
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  const std::size_t length = full.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  Descriptor result(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (action(result.get(), reinterpret_cast<sockaddr*>(&address),
             static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length)) != 0) {
    throw Failure{errno};
  }
  return result;
}

}  // namespace

Descriptor claim_name(const std::string& name) { return open_socket(name, bind); }
Descriptor call_name(const std::string& name) { return open_socket(name, connect); }

pid_t process_behind(const Descriptor& socket) {
  ucred peer{};
  socklen_t length = sizeof peer;
  const bool known = getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0;
  require(known && peer.uid == geteuid(), EACCES);
  return peer.pid;
}

}  // namespace sluice::soft
