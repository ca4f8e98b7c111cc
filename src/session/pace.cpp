#include "session/pace.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "base/assert.hpp"
#include "base/options.hpp"

namespace sluice::session {
namespace {

double seconds_in(Duration time) { return std::chrono::duration<double>{time}.count(); }

}  // namespace

void Pace::book(std::size_t bytes, Instant now) {
  if (booked_bytes_ == 0) moved_at_ = now;
  booked_bytes_ += bytes;
}

void Pace::on_arrived(std::size_t bytes, Instant now) {
  constexpr double kMemory = 0.75;
  bytes_ = (kMemory * bytes_) + static_cast<double>(bytes);
  seconds_ = (kMemory * seconds_) + seconds_in(now - std::exchange(moved_at_, now));
}

double Pace::seconds_per_byte() const {
  constexpr double kUntried = 1e-5;  // Slower than any rail that works.
  return bytes_ == 0 ? kUntried : seconds_ / bytes_;
}

bool Pace::wants_trial(Instant now) const {
  constexpr double kLeastRest = 0.1;
  constexpr double kRestsForOneTrial = 16;
  const double rest =
      std::max(kLeastRest, kRestsForOneTrial * kLeastChunkBytes * seconds_per_byte());
  return booked_bytes_ == 0 && (bytes_ == 0 || seconds_in(now - moved_at_) >= rest);
}

// An idle rail gets the benefit of the doubt. Its samples include a round trip that those of a busy
// one hide, so it would otherwise stay idle.
double Pace::seconds_for(std::size_t bytes, Instant now) const {
  const double own = static_cast<double>(bytes) * seconds_per_byte();
  if (booked_bytes_ == 0) return own / 2;
  return own + std::max(static_cast<double>(booked_bytes_) * seconds_per_byte(),
                        seconds_in(now - moved_at_));
}

Portion apportion(std::span<const Pace* const> rails, std::size_t bytes, std::size_t transfers,
                  Instant now) {
  constexpr std::size_t kStepBytes = kMiB;  // No grant is larger.
  std::array<std::size_t, kMostRails> dealt{};
  SLUICE_ASSERT(!rails.empty() && rails.size() <= dealt.size());
  const auto with_tail = [&](std::size_t part) {
    return part + kLeastChunkBytes > bytes ? bytes : part;
  };
  // A rail that loses packets adds little, and if it is the main one, every request waits behind
  // its chunks. On a fast fabric, though, a sound rail's trials look as bad from latency alone.
  constexpr double kMostSlower = 8;
  constexpr double kLongestLatency = 2e-3;
  const Pace& quickest = *std::ranges::min(rails, {}, &Pace::seconds_per_byte);
  const double best = quickest.seconds_per_byte();
  const double crawl = (kMostSlower * best) + (kLongestLatency / kLeastChunkBytes);
  const auto quickest_for = [&](std::size_t more) {
    return std::ranges::min(
        std::views::iota(std::size_t{0}, rails.size()), {}, [&](std::size_t rail) {
          return std::pair{rails[rail]->seconds_per_byte() > crawl,
                           rails[rail]->seconds_for(dealt.at(rail) + more, now)};
        });
  };

  for (std::size_t rail = 0; rail < rails.size(); ++rail) {
    if (rails[rail]->wants_trial(now)) return {rail, with_tail(kLeastChunkBytes)};
  }
  // A cut saves half the time on the wire, and adds a registration and its undoing in a row.
  constexpr double kExposuresToBreakEven = 4;
  const bool cut_pays =
      best * static_cast<double>(bytes) >= kExposuresToBreakEven * seconds_in(quickest.exposing());
  if (transfers >= rails.size() || !cut_pays)
    return {quickest_for(std::min(bytes, kStepBytes)), bytes};

  const std::size_t first = quickest_for(kLeastChunkBytes);
  // Where even the least chunk takes long, a further grant costs nothing beside it. With short
  // chunks every rail starts early, and none is left with a long one at the end.
  constexpr double kLongChunkSeconds = 5e-3;
  if (best * kLeastChunkBytes >= kLongChunkSeconds) return {first, with_tail(kLeastChunkBytes)};

  // Deal it out in the least chunks, and see how many the first to be served would get.
  dealt.at(first) = kLeastChunkBytes;
  const std::size_t chunks = std::min(bytes, rails.size() * kStepBytes) / kLeastChunkBytes;
  for (std::size_t chunk = 1; chunk < chunks; ++chunk) {
    dealt.at(quickest_for(kLeastChunkBytes)) += kLeastChunkBytes;
  }
  return {first, with_tail(dealt.at(first))};
}

}  // namespace sluice::session
