// The rules of ibv_modify_qp.
#pragma once

#include "soft/device.hpp"

namespace sluice::soft {

// Throws unless the mask has all that the move needs, and nothing that it forbids.
void check_transition(ibv_qp_state from, ibv_qp_state to, int mask);
// Gives `current` with the masked fields of `change`. Throws if one is out of range.
ibv_qp_attr merge(const Device& device, ibv_qp_attr current, const ibv_qp_attr& change, int mask);

}  // namespace sluice::soft
