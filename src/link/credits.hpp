#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "wire/dialect.hpp"
#include "wire/message.hpp"

namespace sluice::link {

enum class Priority : std::uint8_t {
  data,     // Opens new business.
  control,  // Moves open business along, so a native link keeps credits in reserve for it.
};

// One credit is one message that the other side can take. The last is kept for returning credits,
// or two saturated peers would deadlock. Holds travel with the credits, so a peer cannot get more
// of those without learning what it must hold back.
class Credits {
 public:
  Credits() = default;
  explicit Credits(const wire::Dialect& dialect)
      : send_depth_{static_cast<int>(dialect.send_credits)},
        receive_depth_{dialect.receive_credits},
        available_{send_depth_},
        kept_from_data_{dialect.holds ? 1 + kControlReserve : 1},
        signals_holds_{dialect.holds} {}

  [[nodiscard]] int available() const { return available_; }
  [[nodiscard]] bool allow(Priority priority) const {
    return available_ > (priority == Priority::data ? kept_from_data_ : 1);
  }

  // Whether a message must be sent just for its flow.
  [[nodiscard]] bool update_due() const {
    if (owed_ < receive_depth_ / 2) return wanted_ != told_ && signals_holds_ && available_ > 1;
    // A stock peer sits on credits for as long as it holds messages that nobody has taken. Like
    // it, send without one before letting it starve.
    return !withholding() && (available_ > 0 || (!signals_holds_ && owed_ >= kStockThreshold));
  }

  wire::Flow spend() {
    --available_;
    if (wanted_.any() || told_.any()) [[unlikely]] {
      if (withholding()) return {};
      tell_holds();
    }
    return {std::exchange(owed_, 0), told_};
  }

  // False if the peer returned more than it was given, or spent more than it had.
  [[nodiscard]] bool on_message(wire::Flow flow, bool only_flow) {
    ++received_;
    ++owed_;
    if (std::cmp_greater(flow.credits, send_depth_ - available_)) return false;
    available_ += static_cast<int>(flow.credits);
    peer_holds_ = flow.holds;
    return only_flow || owed_ <= receive_depth_;
  }

  [[nodiscard]] wire::Holds peer_holds() const { return peer_holds_; }
  void hold(wire::Holds wanted) { wanted_ = wanted; }
  // Whether the peer must have known of the hold when it sent the latest message.
  [[nodiscard]] bool peer_knew_of_hold(wire::Backlog kind) const {
    return told_.has(kind) && received_ > last_unaware_.at(static_cast<std::size_t>(kind));
  }

 private:
  static constexpr int kControlReserve = 2;
  static constexpr std::uint32_t kStockThreshold = 17;

  [[nodiscard]] bool withholding() const { return !signals_holds_ && wanted_.any(); }

  void tell_holds() {
    for (std::size_t i = 0; i < last_unaware_.size(); ++i) {
      if (!told_.has(static_cast<wire::Backlog>(i))) last_unaware_[i] = received_ + receive_depth_;
    }
    told_ = wanted_;
  }

  int send_depth_ = 0;
  std::uint32_t receive_depth_ = 0;
  int available_ = 0;
  int kept_from_data_ = 0;
  std::uint32_t owed_ = 0;
  bool signals_holds_ = false;
  wire::Holds wanted_;
  wire::Holds told_;
  wire::Holds peer_holds_;
  std::uint64_t received_ = 0;
  std::array<std::uint64_t, wire::kBacklogKinds> last_unaware_{};
};

}  // namespace sluice::link
