// How fast each rail delivers, and from that which should carry what.
#pragma once

#include <cstddef>
#include <span>

#include "base/clock.hpp"
#include "base/text.hpp"

namespace sluice::session {

// Below this, a chunk's own grant and registration cost more than a second rail gains.
constexpr std::size_t kLeastChunkBytes = 64 * kKiB;

// What a receiver has seen of one rail. A port's nominal speed says little: the path may be shared,
// lossy or slower further on.
class Pace {
 public:
  void book(std::size_t bytes, Instant now);
  // It took so long to make a chunk's memory ready for its grant.
  void on_exposed(Duration took) { exposing_ += (took - exposing_) / 4; }
  void on_arrived(std::size_t bytes, Instant now);
  // Whether or not they have arrived.
  void release(std::size_t bytes) { booked_bytes_ -= bytes; }

  // It is idle, and has been for so long that measuring it again costs little.
  [[nodiscard]] bool wants_trial(Instant now) const;
  // Until `bytes` more would have arrived.
  [[nodiscard]] double seconds_for(std::size_t bytes, Instant now) const;
  [[nodiscard]] double seconds_per_byte() const;
  [[nodiscard]] Duration exposing() const { return exposing_; }

 private:
  std::size_t booked_bytes_ = 0;
  Instant moved_at_;  // The last arrival, or the end of idleness.
  // Sums in which the past fades.
  double bytes_ = 0;
  double seconds_ = 0;
  Duration exposing_{};  // Of late, for one chunk.
};

struct Portion {
  std::size_t rail;  // An index.
  std::size_t bytes;
};

// For the front of `bytes`: the rail that would finish first. A transfer is cut only if there are
// fewer `transfers` than rails, and the wire takes longer than a further registration would.
Portion apportion(std::span<const Pace* const> rails, std::size_t bytes, std::size_t transfers,
                  Instant now);

}  // namespace sluice::session
