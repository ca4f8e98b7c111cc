#include "protocol/share.hpp"

namespace sluice::protocol {

Share::Pass Share::enter(Claimant& claimant, std::size_t steps) {
  if (!claimant.hook.is_linked()) waiting_.push_back(claimant);
  if (&waiting_.front() != &claimant || !has_room()) return nullptr;
  used_steps_ += steps;
  withdraw(claimant);
  return Pass{this, Leave{steps}};
}

void Share::withdraw(Claimant& claimant) {
  claimant.hook.unlink();
  call_next();
}

void Share::Leave::operator()(Share* share) const {
  share->used_steps_ -= steps;
  share->call_next();
}

void Share::call_next() {
  if (!waiting_.empty() && has_room()) chores_.schedule(waiting_.front().chore);
}

}  // namespace sluice::protocol
