#include "memory/target.hpp"

#include <utility>

#include "base/assert.hpp"
#include "memory/mapping.hpp"

namespace sluice::memory {
namespace {

// From this length, a further grant costs less than copying the run would.
constexpr std::size_t kShortestWindow = 32 * kKiB;

Status check_fits_whole(const PinBudget& budget, std::size_t bytes) {
  const std::size_t pinned = bytes + (2 * page_bytes());
  const std::size_t most = budget.largest_grant();
  if (pinned <= most) return {};
  return failure(
      pinned > budget.largest_grant_once_recovered() ? Errc::message_too_large : Errc::no_buffers,
      "a stock peer's message of {} must be pinned whole, and only {} can be; raise "
      "pinned_limit or RLIMIT_MEMLOCK (ulimit -l, or LimitMEMLOCK= in the service unit)",
      size_text(bytes), size_text(most));
}

}  // namespace

Result<Target> Target::expose(Heap& heap, const std::shared_ptr<Domain>& domain,
                              const Cursor& cursor, std::size_t wanted, TargetRules rules) {
  SLUICE_ASSERT(wanted > 0);
  if (!rules.all_at_once) {
    wanted = std::min(wanted, heap.budget().step_bytes());
  } else if (const Status fits = check_fits_whole(heap.budget(), wanted); !fits) {
    return forward_failure(fits);
  }
  const Span run = cursor.peek_run(wanted);
  const auto stands_alone_from = [&](std::size_t shortest) {
    return run.size() == wanted || (run.size() >= shortest && !rules.all_at_once);
  };
  Target target{cursor, run.size()};
  if (stands_alone_from(std::min(kShortestWindow, rules.copy_limit + 1))) {
    target.exposure_ = Exposure::by_window(heap, domain, run);
    if (target.exposure_) return target;
  }
  const bool spares_registration = domain->uses_windows() && run.size() <= rules.copy_limit;
  const bool in_place = stands_alone_from(rules.copy_limit + 1) && !spares_registration;
  if (!in_place) target.bytes_ = wanted;
  Status opened = in_place ? target.open_in_place(heap, domain) : target.open_bounce(heap, domain);
  if (!opened) return forward_failure(opened);
  return target;
}

Status Target::open_by_registration(Heap& heap, const Domain& domain, Span span) {
  return Exposure::by_registration(heap, domain, span).map([&](Exposure exposure) {
    exposure_ = std::move(exposure);
  });
}

Status Target::open_in_place(Heap& heap, const std::shared_ptr<Domain>& domain) {
  const Span run = destination_.peek_run(bytes_);
  Status opened = open_by_registration(heap, *domain, run);
  if (opened || opened.error().code == Errc::no_memory) return opened;
  // Some memory cannot be pinned at all, such as a shared mapping of a file.
  return open_bounce(heap, domain).and_then([&] {
    return check_writable(run, {bounce_.get(), bytes_});
  });
}

Status Target::open_bounce(Heap& heap, const std::shared_ptr<Domain>& domain) {
  bounce_ = heap.allocate(bytes_);
  if (!bounce_) return failure(Errc::no_buffers, "cannot allocate {}", size_text(bytes_));
  const Span span{bounce_.get(), bytes_};
  exposure_ = Exposure::by_window(heap, domain, span);
  return exposure_ ? Status{} : open_by_registration(heap, *domain, span);
}

void Target::deliver(Heap& heap) {
  exposure_.reset();
  if (!bounce_) return;
  destination_.write({bounce_.get(), bytes_});
  heap.count_copy(bytes_);
}

}  // namespace sluice::memory
