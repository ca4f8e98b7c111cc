#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "wire/message.hpp"

namespace sluice::link {

enum class Priority : std::uint8_t {
  data,     // Eager, unexpected, RTS.
  control,  // Grant, done, reject, abort, goodbye: may use the reserved credits.
};

// How a peer is made to hold its messages back.
enum class Holding : std::uint8_t { by_signal, by_starving };

struct CreditRules {
  std::uint32_t send_depth = 0;
  std::uint32_t receive_depth = 0;
  int control_reserve = 0;
  std::uint32_t overdraft_at = 0;  // Owing this many, we return them even with no credit left.
  Holding holding = Holding::by_starving;
  std::uint16_t serial_mask = 0;  // The bits of a message's place that its header holds.
};

// One credit is one message that the other side can take. The last is kept for returning credits,
// or two saturated peers would deadlock. Holds travel with the credits, so a peer cannot get more
// of those without learning what it must hold back.
class Credits {
 public:
  Credits() = default;
  explicit Credits(const CreditRules& rules)
      : rules_{rules},
        available_{static_cast<int>(rules.send_depth)},
        return_at_{rules.receive_depth / 2} {}

  [[nodiscard]] int available() const { return available_; }
  [[nodiscard]] bool allow(Priority priority) const {
    return available_ > (priority == Priority::data ? 1 + rules_.control_reserve : 1);
  }

  // Running counts, which may wrap: of messages sent, and of those that the peer's software has
  // taken.
  [[nodiscard]] std::uint32_t spent() const { return spent_; }
  [[nodiscard]] std::uint32_t returned() const { return spent_ - unreturned(); }
  [[nodiscard]] std::uint64_t received() const { return received_; }
  [[nodiscard]] std::uint16_t expected_serial() const { return serial_of(received_); }

  // The peer wants those that are owed now, however few.
  void on_request() { return_at_ = 1; }

  // Whether a message must be sent just for its flow.
  [[nodiscard]] bool update_due() const {
    if (owed_ < return_at_) [[likely]]
      return wanted_ != told_ && !withholding() && available_ > 1;
    return !withholding() && (available_ > 0 || owed_ >= rules_.overdraft_at);
  }

  wire::Flow spend() {
    --available_;
    const std::uint16_t serial = serial_of(spent_++);
    if (wanted_.any() || told_.any()) [[unlikely]] {
      if (withholding()) return {0, {}, serial};
      tell_holds();
    }
    return_at_ = rules_.receive_depth / 2;
    return {std::exchange(owed_, 0), told_, serial};
  }

  // False if the peer returned more than it was given, or spent more than it had.
  [[nodiscard]] bool on_message(wire::Flow flow, bool only_flow) {
    ++received_;
    ++owed_;
    if (flow.credits > unreturned()) return false;
    available_ += static_cast<int>(flow.credits);
    peer_holds_ = flow.holds;
    return owed_ <= rules_.receive_depth || only_flow;
  }

  [[nodiscard]] wire::Holds peer_holds() const { return peer_holds_; }
  void hold(wire::Holds wanted) { wanted_ = wanted; }
  // Whether the peer must have known of the hold when it sent the latest message.
  [[nodiscard]] bool peer_knew_of_hold(wire::Backlog kind) const {
    return told_.has(kind) && received_ > last_unaware_.at(static_cast<std::size_t>(kind));
  }

 private:
  [[nodiscard]] std::uint32_t unreturned() const {
    return rules_.send_depth - static_cast<std::uint32_t>(available_);
  }
  [[nodiscard]] std::uint16_t serial_of(std::uint64_t place) const {
    return static_cast<std::uint16_t>(place & rules_.serial_mask);
  }
  [[nodiscard]] bool withholding() const {
    return rules_.holding == Holding::by_starving && wanted_.any();
  }

  void tell_holds() {
    for (std::size_t i = 0; i < last_unaware_.size(); ++i) {
      if (!told_.has(static_cast<wire::Backlog>(i)))
        last_unaware_[i] = received_ + rules_.receive_depth;
    }
    told_ = wanted_;
  }

  CreditRules rules_;
  int available_ = 0;
  std::uint32_t spent_ = 0;
  std::uint32_t owed_ = 0;
  std::uint32_t return_at_ = 0;
  wire::Holds wanted_;
  wire::Holds told_;
  wire::Holds peer_holds_;
  std::uint64_t received_ = 0;
  std::array<std::uint64_t, wire::kBacklogKinds> last_unaware_{};
};

}  // namespace sluice::link
