// The two sides of an ib:// handshake.
//
//   connector                      acceptor
//      |---------- hello ------------->|
//      |<--------- hello --------------|
//      |------ sync: question -------->|
//      |<--- the same word, echoed ----|   a stock acceptor: that is all
//      |<---- sync: answer, offer -----|   a Sluice acceptor
//      |---------- offer ------------->|   the connector's queue pair is ready
//      |<------- sync: ready ----------|   and so is the acceptor's
//
// Each task ends once the socket has no more to tell.
#pragma once

#include "connect/call.hpp"
#include "connect/socket.hpp"

namespace sluice::connect {

Task<> shake_as_connector(Call& call, Socket socket);
Task<> shake_as_acceptor(Call& call, Socket socket);

}  // namespace sluice::connect
