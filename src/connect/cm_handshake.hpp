// The two sides of an rdma:// handshake. Sluice peers put their offers in the private data, which
// stock peers neither send nor read. The queue pair is made like any other, on Sluice's own
// adapter; the connection manager only says how to connect it.
//
// Each task runs for as long as the connection does.
#pragma once

#include "connect/call.hpp"
#include "connect/cm_channel.hpp"
#include "connect/open_challenges.hpp"

namespace sluice::connect {

// Thrown only by a redial.
struct NobodyListens : SessionGone {
  NobodyListens() : SessionGone{"nobody listens on its port"} {}
};

Task<> connect_through_cm(Call& call, CmChannel& channel, SocketAddress remote);
// The request is the identifier's first event.
Task<> accept_through_cm(Call& call, std::shared_ptr<CmId> id, OpenChallenges& challenges);

}  // namespace sluice::connect
