// Where the engine gets its connections from. It knows nothing of how they are made.
#pragma once

#include <cstdint>
#include <span>

#include "base/ip_address.hpp"
#include "session/session.hpp"

namespace sluice::protocol {

// One attempt to connect, and the session that comes of it. Never reused.
enum class SessionId : std::uint64_t {};

using session::Connection;
using session::Loss;

// Called under the engine's lock: these take note, and call the engine back later.
class Connector {
 public:
  // To the first of the addresses that answers. Answered by PeerTable::on_dialed() or on_lost(). If
  // it throws, nothing was begun.
  virtual void dial(SessionId session, std::span<const HostPort> addresses) = 0;
  // The same for a further link of a session. A side link's failure goes to on_side_dial_failed().
  virtual void redial(SessionId session, const session::Redial& request) = 0;
  virtual void let_go_of_side(SessionId session, std::uint32_t number) noexcept = 0;
  // Tells the connector of an accepted session that its link is lost, if that can be done.
  virtual void ask_for_redial(SessionId session) noexcept = 0;
  // The session is over, whether or not it had a link.
  virtual void hang_up(SessionId session) = 0;

 protected:
  ~Connector() = default;
};

}  // namespace sluice::protocol
