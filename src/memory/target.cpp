#include "memory/target.hpp"

#include <utility>

#include "base/assert.hpp"
#include "memory/mapping.hpp"

namespace sluice::memory {
namespace {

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
  rules.may_use_window = rules.may_use_window && domain->uses_windows();
  if (!rules.all_at_once) {
    wanted = std::min(wanted, heap.budget().step_bytes());
  } else if (const Status fits = check_fits_whole(heap.budget(), wanted); !fits) {
    return forward_failure(fits);
  }
  const std::size_t run = cursor.peek_run(wanted).size();
  const bool in_place = run == wanted || (run > rules.copy_limit && !rules.all_at_once);

  Target target{cursor, in_place ? run : wanted};
  Status opened = in_place ? target.open_in_place(heap, domain, rules)
                           : target.open_bounce(heap, domain, rules.may_use_window);
  if (!opened) return forward_failure(opened);
  return target;
}

Status Target::open(Heap& heap, const std::shared_ptr<Domain>& domain, Span span,
                    bool may_use_window) {
  if (may_use_window) exposure_ = Exposure::by_window(heap, domain, span);
  if (exposure_) return {};
  return Exposure::by_registration(heap, *domain, span).map([&](Exposure exposure) {
    exposure_ = std::move(exposure);
  });
}

Status Target::open_in_place(Heap& heap, const std::shared_ptr<Domain>& domain, TargetRules rules) {
  const Span run = destination_.peek_run(bytes_);
  if (rules.may_use_window) {
    exposure_ = Exposure::by_window(heap, domain, run);
    if (exposure_) return {};
    if (bytes_ <= rules.copy_limit) return open_bounce(heap, domain, true);
  }
  Status opened = open(heap, domain, run, false);
  if (opened || opened.error().code == Errc::no_memory) return opened;
  // Some memory cannot be pinned at all, such as a shared mapping of a file.
  return open_bounce(heap, domain, rules.may_use_window).and_then([&] {
    return check_writable(run, {bounce_.get(), bytes_});
  });
}

Status Target::open_bounce(Heap& heap, const std::shared_ptr<Domain>& domain, bool may_use_window) {
  bounce_ = heap.allocate(bytes_);
  if (!bounce_) return failure(Errc::no_buffers, "cannot allocate {}", size_text(bytes_));
  return open(heap, domain, {bounce_.get(), bytes_}, may_use_window);
}

void Target::deliver(Heap& heap) {
  exposure_.reset();
  if (!bounce_) return;
  destination_.write({bounce_.get(), bytes_});
  heap.count_copy(bytes_);
}

}  // namespace sluice::memory
