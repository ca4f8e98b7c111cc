#include "progress/wakers.hpp"

#include <poll.h>
#include <sys/epoll.h>

#include <array>

namespace sluice::progress {

Result<Wakers> Wakers::create(int completion_descriptor) {
  auto set = ReadySet::create();
  if (!set) return forward_failure(set);
  auto bell = Bell::create();
  if (!bell) return forward_failure(bell);
  return set->add(completion_descriptor)
      .and_then([&] { return set->add(bell->descriptor()); })
      .map([&] { return Wakers{std::move(*set), std::move(*bell)}; });
}

bool Wakers::sleep(std::chrono::milliseconds most, int watched) const {
  const auto most_ms = static_cast<int>(most.count());
  if (watched >= 0) {
    std::array polled{pollfd{set_.descriptor(), POLLIN, 0}, pollfd{watched, POLLIN, 0}};
    return poll(polled.data(), polled.size(), most_ms) != 0;
  }
  epoll_event event{};
  return epoll_wait(set_.descriptor(), &event, 1, most_ms) != 0;
}

}  // namespace sluice::progress
