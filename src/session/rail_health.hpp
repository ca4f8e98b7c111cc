#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>

#include "session/outage.hpp"
#include "session/rail.hpp"
#include "session/routes.hpp"

namespace sluice::session {

// A link that either end gave up on purpose says nothing of its ports.
inline bool is_by_choice(const Error& cause) { return cause.code == Errc::cancelled; }

// The past of one pair of ports. It is tried for ever, since a repair can take hours. But each loss
// lengthens the run of probes that it must pass, so that one which flaps stays out.
class RailHealth {
 public:
  static constexpr Duration kProbePeriod = std::chrono::milliseconds{100};

  void on_serving() {
    proved_ = true;
    failures_ = 0;
    trouble_.reset();
  }
  // It could not be put in service. No loss is forgotten while that goes on.
  void on_failed(const Error& why, Instant now) {
    strikes_ = strikes(now);
    ++failures_;
    failed_at_ = now;
    trouble_ = why;
  }
  // It was in service.
  void on_lost(const Error& why, Instant now) {
    constexpr unsigned kMostStrikes = 16;
    on_failed(why, now);
    strikes_ = std::min(strikes_ + 1, kMostStrikes);
    ++losses_;
  }

  [[nodiscard]] bool proved() const { return proved_; }
  [[nodiscard]] std::uint64_t losses() const { return losses_; }
  // Why it last failed, unless it has served since.
  [[nodiscard]] const std::optional<Error>& trouble() const { return trouble_; }
  [[nodiscard]] unsigned failures() const { return failures_; }

  // A pair that is only a guess may join two fabrics that will never meet, so it is tried seldom.
  [[nodiscard]] bool may_try(bool only_a_guess, std::uint64_t noise, Instant now) const {
    using namespace std::chrono_literals;
    const Duration most = only_a_guess && !proved_ ? 64s : 2s;
    const Duration rest = std::min<Duration>(250ms * (1U << std::min(failures_, 8U)), most);
    return failures_ == 0 || now - failed_at_ >= jittered(rest, noise + failures_);
  }
  [[nodiscard]] std::uint32_t probes_to_pass(Instant now) const {
    constexpr unsigned kProbesForEachStrike = 20;
    return kProbesForEachStrike * strikes(now);
  }

  BulkBytes bulk_bytes;                      // Of its links that have ended.
  std::optional<IpEndpoint> turned_away_at;  // Of its latest link; see Connection.

 private:
  [[nodiscard]] unsigned strikes(Instant now) const {
    constexpr Duration kForgetting = std::chrono::seconds{15};
    const auto forgotten = std::min<Duration::rep>((now - failed_at_) / kForgetting, strikes_);
    return strikes_ - static_cast<unsigned>(forgotten);
  }

  bool proved_ = false;
  unsigned failures_ = 0;  // In a row.
  unsigned strikes_ = 0;
  std::uint64_t losses_ = 0;
  Instant failed_at_;
  std::optional<Error> trouble_;
};

using RailHistory = std::map<PortPair, RailHealth>;

}  // namespace sluice::session
