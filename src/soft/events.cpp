#include "soft/events.hpp"

#include <fcntl.h>
#include <poll.h>

namespace sluice::soft {

void await_readable(int fd) {
  const int flags = fcntl(fd, F_GETFL);
  require(flags >= 0, EBADF);
  require((flags & O_NONBLOCK) == 0, EAGAIN);
  pollfd wanted{.fd = fd, .events = POLLIN, .revents = 0};
  if (poll(&wanted, 1, -1) < 0) throw Failure{errno};
}

}  // namespace sluice::soft
