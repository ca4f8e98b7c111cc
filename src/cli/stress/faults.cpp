#include "cli/stress/faults.hpp"

namespace sluice::cli::stress {

FaultDealer::FaultDealer(const Settings& settings, std::span<Member> servers,
                         std::span<Member> clients)
    : interval_(settings.fault_interval),
      random_(settings.seed),
      next_at_(Clock::now() + interval_) {
  for (const FaultKind fault : settings.fault_kinds) {
    for (const std::span<Member> among : {servers, clients}) {
      if (!among.empty()) deck_.push_back({fault, among});
    }
  }
  random_.shuffle(std::span{deck_});
}

void FaultDealer::tend(Clock::time_point now) {
  if (now < next_at_) return;
  const Card card = deck_.at(dealt_);
  Member& victim = card.among[random_.below(card.among.size())];
  if (!victim.healthy()) return;

  // Up to an interval and a half, so that some faults overlap.
  const auto longest = static_cast<std::uint64_t>(interval_.count()) * 3 / 2;
  victim.suffer(card.fault, now + Duration{random_.below(longest)});
  next_at_ = now + interval_;

  if (++dealt_ == deck_.size()) {
    random_.shuffle(std::span{deck_});
    dealt_ = 0;
  }
}

}  // namespace sluice::cli::stress
