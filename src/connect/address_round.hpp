#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/ip_address.hpp"

namespace sluice::connect {

// A server's addresses, tried in turn for a first connection. One that is silent must not use up
// the time of the others, and a busy server must get longer with each round.
class AddressRound {
 public:
  AddressRound() = default;
  AddressRound(std::span<const HostPort> addresses, Instant deadline)
      : addresses_{addresses.begin(), addresses.end()}, deadline_{deadline}, under_way_{true} {}

  [[nodiscard]] bool is_under_way() const { return under_way_; }
  [[nodiscard]] const HostPort& current() const {
    return addresses_.at(tries_ % addresses_.size());
  }
  [[nodiscard]] Instant deadline() const { return deadline_; }
  // For each step of the current try. Nothing if there is only one address.
  [[nodiscard]] std::optional<Duration> patience(Duration peer_timeout) const {
    if (addresses_.size() == 1) return std::nullopt;
    return std::min<Duration>(peer_timeout / 4, std::chrono::seconds{1}) *
           (1U << std::min(silent_rounds_, 8U));
  }

  // A port's routes can come some time after the port.
  void expect_routes_by(Instant due) { routes_due_ = due; }
  // A try has found none. Returns whether one may still come, which is worth another round.
  bool hope_for_route(Instant now) {
    if (now < routes_due_) hope_ = std::max(hope_, Hope::route);
    return now < routes_due_;
  }

  // Moves on, or returns what to give up with. A host that refuses at its first address is
  // there, so once all have been tried there is nothing to wait for. At another, a firewall may.
  std::optional<Error> on_failed(const Error& error, Instant now) {
    if (error.code == Errc::timed_out || error.code == Errc::network_down) hope_ = Hope::patience;
    if (tries_ % addresses_.size() == 0) telling_ = error;
    const bool round_is_over = ++tries_ % addresses_.size() == 0;
    const bool worth_another =
        addresses_.size() > 1 && hope_ != Hope::none && telling_.value().code != Errc::refused;
    if (now >= deadline_ || (round_is_over && !worth_another)) return telling_;
    if (round_is_over && std::exchange(hope_, Hope::none) == Hope::patience) ++silent_rounds_;
    return std::nullopt;
  }
  void on_reached() {
    under_way_ = false;
    redials_ = 0;
  }

  // Redials go to the address that was reached and to the others by turns.
  std::optional<HostPort> alias_for_redial() {
    if (addresses_.size() < 2 || redials_++ % 2 == 0) return std::nullopt;
    const std::size_t ahead = 1 + (redials_ / 2 % (addresses_.size() - 1));
    return addresses_[(tries_ + ahead) % addresses_.size()];
  }

 private:
  // What could make the next round go better than this one.
  enum class Hope : std::uint8_t { none, route, patience };

  std::vector<HostPort> addresses_;
  Instant deadline_;
  bool under_way_ = false;
  std::size_t tries_ = 0;
  std::size_t redials_ = 0;
  unsigned silent_rounds_ = 0;
  Hope hope_ = Hope::none;
  Instant routes_due_ = Instant::min();
  std::optional<Error> telling_;  // The first address's, in this round.
};

}  // namespace sluice::connect
