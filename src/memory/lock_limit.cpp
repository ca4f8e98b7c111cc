#include "memory/lock_limit.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include "memory/mapping.hpp"
#include "memory/pin_budget.hpp"

namespace sluice::memory {
namespace {

// Privilege lifts the limit on most devices but not on all, so ask the device. A refusal is
// quick; success pins the lot for a moment, so a large limit is taken at its word.
bool limit_binds(std::size_t limit, const verbs::Device& device) {
  constexpr std::size_t kLargestTrial = 64 * kMiB;
  if (limit > kLargestTrial) return true;
  const auto trial = Mapping::create(limit + page_bytes());
  if (!trial) return true;
  const Span span = trial->span();
  return !device.own<verbs::MrHandle>(
      ibv_reg_mr(device.protection_domain(), span.data(), span.size(), 0));
}

}  // namespace

std::size_t wanted_pin_limit(const Options& options) {
  return options.pinned_limit.value_or(static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) *
                                       page_bytes() / 4);
}

Result<std::size_t> usable_pin_limit(const Options& options, const verbs::Device& device) {
  const std::size_t wanted = wanted_pin_limit(options);
  if (wanted < PinBudget::kLeastLimit) {
    return failure(Errc::no_memory, "pinned_limit is {} and Sluice needs at least {}; raise it",
                   size_text(wanted), size_text(PinBudget::kLeastLimit));
  }
  rlimit lock{};
  if (getrlimit(RLIMIT_MEMLOCK, &lock) != 0) return wanted;
  // The provider's rings count against the limit too.
  const std::size_t ours = lock.rlim_cur - (lock.rlim_cur / 4);
  if (ours >= wanted || !limit_binds(lock.rlim_cur, device)) return wanted;
  if (ours >= PinBudget::kLeastLimit) return ours;
  return failure(Errc::no_memory,
                 "RLIMIT_MEMLOCK is {} and Sluice needs at least {} on {}; raise it (ulimit -l, or "
                 "LimitMEMLOCK= in the service unit)",
                 size_text(lock.rlim_cur), size_text(PinBudget::kLeastLimit / 3 * 4),
                 device.name());
}

}  // namespace sluice::memory
