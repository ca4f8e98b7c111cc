#include "memory/heap.hpp"

#include <list>
#include <utility>

namespace sluice::memory {
namespace {

using Shared = std::shared_ptr<Registration>;

constexpr std::size_t kLargestPinnedSlab = 64 * kMiB;

// Only the slab holds it, and others get it from there, under the heap's lock.
bool idle(const Shared& registration) { return registration.use_count() == 1; }

Shared registration_on(const Domain& domain, const Lasting& slab) {
  for (const Shared& registration : slab.registrations) {
    if (&registration->device() == domain.device().get()) return registration;
  }
  return nullptr;
}

}  // namespace

void ReleaseBlock::operator()(std::byte* block) const noexcept { heap->release(block); }

void Heap::prefer(PageWishes wishes) {
  const std::scoped_lock lock{mutex_};
  pool_.prefer(wishes);
}

Block Heap::allocate(std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  return {pool_.allocate(bytes, 2 * budget_.step_bytes()).data(), {this}};
}

bool Heap::release(const std::byte* block) {
  const std::scoped_lock lock{mutex_};
  return pool_.release(block);
}

void Heap::borrow(Span loan) {
  const std::scoped_lock lock{mutex_};
  loans_.try_emplace(loan.data(), loan);
}

void Heap::give_back(const std::byte* loan) noexcept {
  std::unique_lock lock{mutex_};
  const auto returned = loans_.extract(loan);
  lock.unlock();
}

Lasting* Heap::find(Span span) {
  if (Slab* const slab = pool_.find(span)) return slab;
  const auto below = loans_.lower_bound(span.data());
  return below != loans_.end() && below->second.holds(span) ? &below->second : nullptr;
}

bool Heap::is_lasting(Span span) {
  const std::scoped_lock lock{mutex_};
  return find(span) != nullptr;
}

bool Heap::drop_registrations(auto&& unwanted) {
  std::list<Shared> dropped;  // Deregistered once the lock is free again.
  const std::scoped_lock lock{mutex_};
  const auto sift = [&](Lasting& slab) {
    for (auto next = slab.registrations.begin(); next != slab.registrations.end();) {
      const auto held = next++;
      if (unwanted(slab, *held)) dropped.splice(dropped.end(), slab.registrations, held);
    }
  };
  pool_.for_each_slab(sift);
  for (auto& [start, loan] : loans_) sift(loan);
  return !dropped.empty();
}

bool Heap::make_room() noexcept {
  return drop_registrations([](const Lasting&, const Shared& held) { return idle(held); });
}

Result<Shared> Heap::pin(const Domain& domain, PinUse use, Span span, Access access) {
  auto pinned = Registration::create(domain, budget_, use, span, access);
  if (pinned || pinned.error().code != Errc::no_memory || !make_room()) return pinned;
  return Registration::create(domain, budget_, use, span, access);
}

Shared Heap::pin_slab(const Domain& domain, Span span) {
  std::unique_lock lock{mutex_};
  Lasting* slab = find(span);
  if (slab == nullptr) return nullptr;
  slab->touched = true;
  if (Shared lasting = registration_on(domain, *slab)) return lasting;
  // Slabs are a cache: they get half of the budget, and never crowd out a transfer.
  const Span pages = slab->pages;
  if (pages.size() > kLargestPinnedSlab || budget_.used() + pages.size() > budget_.limit() / 2) {
    return nullptr;
  }

  lock.unlock();
  const Access access = domain.pools_are_bindable() ? Access::bindable : Access::read;
  const auto pinned = Registration::create(domain, budget_, PinUse::granting, pages, access);
  if (!pinned) return nullptr;
  lock.lock();
  // Meanwhile a loan may have been given back, or another job may have been quicker.
  slab = find(pages);
  const bool stands = slab != nullptr && slab->pages.size() == pages.size();
  Shared lasting = stands ? registration_on(domain, *slab) : nullptr;
  if (stands && !lasting) lasting = slab->registrations.emplace_back(*pinned);
  lock.unlock();  // Before the loser is deregistered.
  return lasting;
}

void Heap::trim() noexcept {
  drop_registrations(
      [](const Lasting& slab, const Shared& held) { return !slab.touched && idle(held); });
  std::unique_lock lock{mutex_};
  for (auto& [start, loan] : loans_) loan.touched = false;
  const auto stale = pool_.trim();
  lock.unlock();
  budget_.recover();
}

void Heap::forget(const verbs::Device& device) noexcept {
  drop_registrations(
      [&](const Lasting&, const Shared& held) { return &held->device() == &device; });
}

void Heap::before_fork() {
  mutex_.lock();
  budget_.mutex().lock();
}

void Heap::after_fork() {
  budget_.mutex().unlock();
  mutex_.unlock();
}

void Heap::add_to(Counters& counters) const {
  budget_.add_to(counters);
  counters[Counter::copied_bytes] += copied_bytes_.load(std::memory_order_relaxed);
}

}  // namespace sluice::memory
