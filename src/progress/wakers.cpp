#include "progress/wakers.hpp"

#include <poll.h>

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

bool Wakers::sleep_watching(int most_ms, int watched) const {
  std::array polled{pollfd{set_.descriptor(), POLLIN, 0}, pollfd{watched, POLLIN, 0}};
  return poll(polled.data(), polled.size(), most_ms) != 0;
}

}  // namespace sluice::progress
