#include "memory/pin_budget.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/text.hpp"

namespace sluice::memory {
namespace {

std::size_t rank(PinUse use) { return static_cast<std::size_t>(use); }

std::size_t reserve_of(std::size_t limit) { return std::min(limit / 8, 64 * kMiB); }

}  // namespace

// Messages may hold more than their part of a limit that has shrunk. Transfers share what is left.
std::size_t PinBudget::reserve() const {
  return std::min(reserve_of(limit_),
                  (limit_ - std::min(limit_, used_up_to(PinUse::messages))) / 2);
}

std::size_t PinBudget::step() const {
  return std::clamp(std::bit_floor(reserve() / 2), kLeastStep, kLongestStep);
}

std::size_t PinBudget::used_up_to(PinUse use) const {
  return std::accumulate(used_.begin(), used_.begin() + rank(use) + 1, rings_past_allowance());
}

std::size_t PinBudget::rings_past_allowance() const {
  return rings_ - std::min(rings_, ring_allowance_);
}

std::size_t PinBudget::room(PinUse use) const {
  const std::size_t each = use == PinUse::messages ? reserve_of(limit_) : reserve();
  std::size_t taken = 0;
  // Each use, together with those before it, leaves one reserve to every later use.
  for (std::size_t later = rank(use); later < used_.size(); ++later) {
    const std::size_t kept = (used_.size() - 1 - later) * each;
    taken = std::max(taken, used_up_to(static_cast<PinUse>(later)) + kept);
  }
  return limit_ - std::min(limit_, taken);
}

bool PinBudget::charge(PinUse use, std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  if (bytes > room(use)) return false;
  used_.at(rank(use)) += bytes;
  ++charges_;
  return true;
}

void PinBudget::refund(PinUse use, std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  used_.at(rank(use)) -= bytes;
}

bool PinBudget::charge_ring(std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  if (rings_ + bytes > ring_allowance_ && bytes > room(PinUse::messages)) return false;
  rings_ += bytes;
  return true;
}

void PinBudget::refund_ring(std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  rings_ -= bytes;
}

bool PinBudget::rings_are_scarce() const {
  const std::scoped_lock lock{mutex_};
  return rings_ > ring_allowance_ / 4;
}

void PinBudget::note_refusal(std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  limit_ = std::min(limit_, std::max(kLeastLimit, used_up_to(PinUse::sending) + (bytes / 2)));
}

void PinBudget::recover() {
  const std::scoped_lock lock{mutex_};
  limit_ = std::min(ceiling_, 2 * limit_);
}

void PinBudget::cap(std::size_t limit) {
  const std::scoped_lock lock{mutex_};
  if (limit >= ceiling_) return;
  ceiling_ = limit;
  ring_allowance_ = limit / 4;  // What completion queues leave of the rings' quarter.
  limit_ = std::min(limit_, limit);
}

std::size_t PinBudget::limit() const {
  const std::scoped_lock lock{mutex_};
  return limit_;
}

std::size_t PinBudget::used() const {
  const std::scoped_lock lock{mutex_};
  return used_up_to(PinUse::sending);
}

std::size_t PinBudget::room_for(PinUse use) const {
  const std::scoped_lock lock{mutex_};
  return room(use);
}

std::size_t PinBudget::step_bytes() const {
  const std::scoped_lock lock{mutex_};
  return step();
}

std::size_t PinBudget::steps_per_peer() const {
  const std::scoped_lock lock{mutex_};
  return std::clamp<std::size_t>(limit_ / 8 / step(), 2, 16);
}

std::size_t PinBudget::largest_grant() const {
  const std::scoped_lock lock{mutex_};
  return limit_ - std::min(limit_, reserve() + used_up_to(PinUse::messages));
}

std::size_t PinBudget::largest_grant_once_recovered() const {
  const std::scoped_lock lock{mutex_};
  return ceiling_ - std::min(ceiling_, reserve_of(ceiling_) + used_up_to(PinUse::messages));
}

void PinBudget::add_to(Counters& counters) const {
  const std::scoped_lock lock{mutex_};
  counters[Counter::registrations] += charges_;
  counters[Counter::pinned_bytes] += used_up_to(PinUse::sending);
  counters[Counter::pinned_limit_bytes] += limit_;
}

}  // namespace sluice::memory
