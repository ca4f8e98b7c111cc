#pragma once

#include <cstdint>

namespace sluice::link {

//   connecting ---> open ---> closing
//       |            '----------'---> draining ---> refusing
//       '---> stillborn                  '------------'---> destroyed by its owner
enum class LinkState : std::uint8_t {
  connecting,  // Its handshake has it.
  stillborn,   // It failed there, and will not open.
  open,
  closing,   // Nothing new is sent but the farewell.
  draining,  // The QP is being stopped. What arrived whole is still delivered.
  refusing,  // The same, but a message was bad or lost, so no later one may be delivered.
};

// Nothing that was open skips draining: the adapter may use our buffers until the QP has stopped.
constexpr bool may_move(LinkState from, LinkState to) {
  using enum LinkState;
  switch (from) {
    case connecting:
      return to == open || to == stillborn;
    case open:
      return to == closing || to == draining;
    case closing:
      return to == draining;
    case draining:
      return to == refusing;
    case stillborn:
    case refusing:
      break;
  }
  return false;
}

constexpr bool sends(LinkState state) {
  return state == LinkState::open || state == LinkState::closing;
}
constexpr bool delivers(LinkState state) { return sends(state) || state == LinkState::draining; }

}  // namespace sluice::link
