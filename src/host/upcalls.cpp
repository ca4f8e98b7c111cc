#include "host/upcalls.hpp"

#include <dirent.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/uncancellable.hpp"

namespace sluice::host {
namespace {

// The program reads five upcalls between two tests, and has slots for 64.
constexpr int kTurnsToFillAllSlots = 64 / 5;

// OrangeFS keeps the number to itself.
std::optional<int> find_upcall_device() {
  const std::unique_ptr<DIR, int (*)(DIR*)> open{opendir("/proc/self/fd"), closedir};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream.
  while (const dirent* const entry = open ? readdir(open.get()) : nullptr) {
    std::array<char, 256> path{};
    if (readlinkat(dirfd(open.get()), entry->d_name, path.data(), path.size() - 1) > 0 &&
        std::string_view{path.data()}.ends_with("/pvfs2-req")) {
      return std::stoi(entry->d_name);
    }
  }
  return std::nullopt;
}

}  // namespace

Result<std::optional<Upcalls>> Upcalls::find() {
  const std::optional<int> device = find_upcall_device();
  if (!device) return std::nullopt;
  auto edges = Descriptor::from_call(epoll_create1(EPOLL_CLOEXEC), "cannot create an epoll set");
  if (!edges) return forward_failure(edges);
  epoll_event edge{.events = EPOLLIN | EPOLLET, .data = {}};
  if (epoll_ctl(edges->number(), EPOLL_CTL_ADD, *device, &edge) != 0) {
    return system_failure(errno, "cannot watch /dev/pvfs2-req");
  }
  return Upcalls{std::move(*edges)};
}

bool Upcalls::arrived() {
  const Uncancellable uncancellable;
  epoll_event edge{};
  if (epoll_wait(edges_.number(), &edge, 1, 0) != 1) return false;
  turns_to_read_ = kTurnsToFillAllSlots;
  return true;
}

bool Upcalls::may_remain() {
  if (turns_to_read_ == 0) return false;
  --turns_to_read_;
  return true;
}

}  // namespace sluice::host
