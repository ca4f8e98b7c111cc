#pragma once

#include <algorithm>
#include <optional>
#include <span>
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
    const std::size_t round = std::min<std::size_t>(tries_ / addresses_.size(), 8);
    return std::min<Duration>(peer_timeout / 4, std::chrono::seconds{1}) * (1U << round);
  }

  // Moves on, or returns what to give up with. A host that refuses at its first address is
  // there, so once all have been tried there is nothing to wait for. At another, a firewall may.
  std::optional<Error> on_failed(const Error& error, Instant now) {
    silent_ = silent_ || error.code == Errc::timed_out || error.code == Errc::network_down;
    if (tries_ % addresses_.size() == 0) telling_ = error;
    const bool round_is_over = ++tries_ % addresses_.size() == 0;
    const bool worth_another =
        addresses_.size() > 1 && silent_ && telling_.value().code != Errc::refused;
    if (now >= deadline_ || (round_is_over && !worth_another)) return telling_;
    if (round_is_over) silent_ = false;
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
  std::vector<HostPort> addresses_;
  Instant deadline_;
  bool under_way_ = false;
  std::size_t tries_ = 0;
  std::size_t redials_ = 0;
  bool silent_ = false;
  std::optional<Error> telling_;  // The first address's, in this round.
};

}  // namespace sluice::connect
