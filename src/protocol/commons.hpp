#pragma once

#include <functional>
#include <utility>

#include "base/basics.hpp"
#include "memory/heap.hpp"
#include "protocol/chores.hpp"
#include "protocol/connector.hpp"
#include "protocol/mailroom.hpp"
#include "protocol/operation.hpp"

namespace sluice::protocol {

// What a peer needs from the keeper of all peers.
class PeerKeeper {
 public:
  virtual SessionId begin_session(Peer& peer) = 0;
  virtual void end_session(SessionId session) = 0;
  // The peer has no link and nothing open, so it may be time to let it go.
  virtual void on_idle(Peer& peer) = 0;

 protected:
  ~PeerKeeper() = default;
};

// What all peers of an engine work with.
struct Commons {
  Commons(Basics& shared, memory::Heap& memory, std::function<void()> on_starved)
      : basics{shared}, heap{memory}, chores{shared, std::move(on_starved)} {}

  Basics& basics;
  memory::Heap& heap;
  Operations operations{basics.counters};
  Mailroom mailroom{basics.options};
  Chores chores;
  bool follows_exchanges = false;  // See peer_exchanges.cpp.
};

}  // namespace sluice::protocol
