// The times and counts by which a session rides out the loss of its links. T is the peer timeout.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>

#include "base/clock.hpp"
#include "wire/message.hpp"

namespace sluice::session {

// From the loss of a link to the end of its session. A loss shows within 3T/4, so this keeps both
// promises: an outage under T fails nothing, and a silent peer fails within 2T.
constexpr Duration pause_for_outage(Duration peer_timeout) {
  return peer_timeout + peer_timeout / 4;
}

// The same where the peer may only be stopped. It gets as long as with a link that cannot be
// replaced.
constexpr Duration pause_for_stopped_peer(Duration peer_timeout) { return 4 * peer_timeout; }

// For one answer during a redial. A fresh attempt is quicker than the network's own back-off. Two
// can be lost as a cable returns: one to the cable, and one to the peer's ARP.
// Where an attempt can go by the wrong ports, three must fit in what a pause has beyond T.
constexpr Duration redial_patience(Duration peer_timeout, bool has_routes = false) {
  using namespace std::chrono_literals;
  return std::min<Duration>(peer_timeout / (has_routes ? 12 : 4), 600ms);
}

// Over rdma:// on RoCE, the peer's kernel can sit for a second on the first request after an
// outage, waiting for ARP, and hold up the next ones too. So that first one must come soon. Only
// redials in the midst of a pause hurry: the first and the last leave a slow peer its time.
constexpr Duration kHurriedPatience = std::chrono::milliseconds{250};
constexpr bool redial_hurries(Duration peer_timeout, unsigned failures, Duration since_loss) {
  return failures > 0 && since_loss < peer_timeout;
}

// From half of `most` to all of it. Clients lose a port together, and must not come back together.
constexpr Duration jittered(Duration most, std::uint64_t noise) {
  return most - most / 512 * static_cast<std::uint8_t>((noise * 0x9e3779b97f4a7c15) >> 56U);
}

// Between the starts of two redials.
constexpr Duration redial_period(Duration peer_timeout, unsigned failures, std::uint64_t noise,
                                 bool has_routes = false) {
  using namespace std::chrono_literals;
  if (failures == 0) return {};
  return jittered(std::min<Duration>({2ms * (1U << std::min(failures, 8U)), kHurriedPatience,
                                      peer_timeout / (has_routes ? 24 : 8)}),
                  noise);
}

// Links in a row that were lost with the same work undone. Sending it again can repeat the fault,
// as on a path that drops only large packets.
template <class Work>
class Futility {
 public:
  [[nodiscard]] const std::optional<Work>& work() const { return work_; }
  [[nodiscard]] unsigned links() const { return links_; }

  void on_link_lost(std::optional<Work> undone, Instant now) {
    if (std::exchange(work_, undone) != undone) {
      links_ = 0;
      since_ = now;
    }
    if (undone) ++links_;
  }
  // Never sooner than an outage would end the session.
  [[nodiscard]] bool hopeless(Duration peer_timeout, Instant now) const {
    return links_ >= kMostInARow && now - since_ >= pause_for_outage(peer_timeout);
  }

 private:
  static constexpr unsigned kMostInARow = 8;

  std::optional<Work> work_;
  unsigned links_ = 0;
  Instant since_;
};

// Links in a row that brought nothing new: the peer asked first for the same bytes as before, or
// nothing passed at all. Only the peer can tell whether that is futile, but a connector must slow
// down meanwhile.
class BarrenLinks {
 public:
  [[nodiscard]] unsigned count() const { return count_; }

  void on_grant(wire::TransferId id, std::size_t offset) {
    if (!first_) first_ = {id, offset};
  }
  // With a count of all that has passed in the session so far.
  void on_link_lost(std::uint64_t passed) {
    const bool barren = first_ ? first_ == previous_ : passed == passed_;
    count_ = barren ? count_ + 1 : 0;
    passed_ = passed;
    if (first_) previous_ = std::exchange(first_, std::nullopt);
  }

 private:
  std::optional<std::pair<wire::TransferId, std::size_t>> first_;
  std::optional<std::pair<wire::TransferId, std::size_t>> previous_;
  std::uint64_t passed_ = 0;
  unsigned count_ = 0;
};

}  // namespace sluice::session
