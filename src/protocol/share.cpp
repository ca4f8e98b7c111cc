#include "protocol/share.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/assert.hpp"
#include "memory/mapping.hpp"

namespace sluice::protocol {
namespace {

// Memory is pinned in whole pages, which can be longer than a step.
std::size_t pinned_for(std::size_t bytes) { return bytes + memory::page_bytes(); }

}  // namespace

Share::Share(Peer& peer, Shares& all, memory::PinUse use)
    : peer_{peer},
      all_{all},
      direction_{use == memory::PinUse::sending ? all.sending : all.granting} {}

void Share::receive_through(const std::string& port) {
  ports_.try_emplace(port, all_.grants_by_port.try_emplace(port, all_.timers).first->second, *this);
}

std::size_t Share::fair_bytes() const {
  return direction_.share(all_.budget.largest_grant(), used_bytes_);
}

// Two fit in the share, so that one can be registered while the other is written.
std::size_t Share::step_bytes() const {
  constexpr std::size_t kShortest = 16 * kKiB;
  const std::size_t half = std::max(fair_bytes() / 2, pinned_for(kShortest));
  return std::min(all_.budget.step_bytes(), std::bit_floor(half - memory::page_bytes()));
}

// A peer that holds nothing always has room, so it waits for others only in the grant budget.
bool Share::has_room() const {
  return used_steps_ == 0 || (used_steps_ < all_.budget.steps_per_peer() &&
                              used_bytes_ + pinned_for(step_bytes()) <= fair_bytes());
}

Share::Lease Share::enter(Waiter& waiter, std::size_t bytes, Cut cut, const std::string& port) {
  SLUICE_ASSERT(bytes > 0);
  if (!waiter.hook.is_linked()) waiting_.push_back(waiter);
  if (&waiting_.front() != &waiter) return nullptr;
  if (!has_room()) {
    await_turn_at(nullptr);
    return nullptr;
  }
  // A stock sender does not count its writes, so it gets at most half as many grants at a time:
  // eight, of one range each, stay well inside its send queue.
  Release leave = cut == Cut::whole
                      ? Release{std::max<std::size_t>(2, bytes / all_.budget.step_bytes()), bytes}
                      : Release{1, std::min(bytes, step_bytes())};
  if (!ports_.empty()) {
    leave.port = &ports_.at(port);
    await_turn_at(leave.port);
    if (!leave.port->budget.take(leave.port->account, leave.bytes)) return nullptr;
  }
  used_steps_ += leave.steps;
  direction_.take(used_bytes_, pinned_for(leave.bytes));
  withdraw(waiter);
  return Lease{this, leave};
}

void Share::withdraw(Waiter& waiter) {
  waiter.hook.unlink();
  if (waiting_.empty()) await_turn_at(nullptr);
  call_next();
}

// Only its first waiter can want a turn, so that is at one port at most.
void Share::await_turn_at(PortAccount* port) {
  PortAccount* const earlier = std::exchange(awaited_port_, port);
  if (earlier != nullptr && earlier != port) earlier->budget.withdraw(earlier->account);
}

void Share::note_pinned(Lease& lease) {
  SLUICE_ASSERT(lease.get() == this);
  lease.get_deleter().pinned = true;
  if (pinned_passes_++ == 0) note_moved();
}

void Share::note_moved() {
  moved_at_ = all_.scheduler.shortage_time();
  holder_hook.unlink();
  if (pinned_passes_ > 0) all_.holders.push_back(*this);
}

Peer* Share::other_silent_for(Duration time) const {
  const auto other = std::ranges::find_if(
      all_.holders, [&](const Share& holder) { return &holder.peer_ != &peer_; });
  if (other == all_.holders.end()) return nullptr;
  return all_.scheduler.shortage_time() - other->moved_at_ >= time ? &other->peer_ : nullptr;
}

void Share::Release::operator()(Share* share) const {
  if (pinned) {
    --share->pinned_passes_;
    share->note_moved();
  }
  share->used_steps_ -= steps;
  share->direction_.give(share->used_bytes_, pinned_for(bytes));
  if (port != nullptr) port->budget.give(port->account, bytes);
  share->call_next();
}

// One that waits for room here would hold up a port's queue for other peers. It finds that out, and
// leaves, in enter().
void Share::call_next() {
  if (!waiting_.empty() && (has_room() || awaited_port_ != nullptr))
    all_.scheduler.schedule(waiting_.front().owner);
}

}  // namespace sluice::protocol
