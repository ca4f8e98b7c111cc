// The two sides of an ib:// handshake.
//
//   connector                      acceptor
//      |---- hello, sync: question --->|
//      |<--------- hello --------------|
//      |<--- the same word, echoed ----|   a stock acceptor: that is all
//      |<---- sync: answer, offer -----|   a Sluice acceptor, with its ports
//      |---------- offer ------------->|   the connector has paired them with its own
//      |<--------- offer --------------|   \ only if the acceptor had to move
//      |-------- sync: ready --------->|   / to another port
//      |--------- response ----------->|   only with keys; the challenge was in the offer
//      |<- sync: ready, confirmation --|   both QPs are ready; with keys the connector's is next
//
// A redial takes the same steps, and its offer names the session.
//
// A hello names a QP before its sender knows the peer. Stock peers and release 0.1.0 hold it to
// that QP, so it is made on the port that they expect. Later releases name another in their offers.
//
// Each task ends once the socket has no more to tell.
#pragma once

#include "connect/port_choice.hpp"
#include "connect/socket.hpp"

namespace sluice::connect {

Task<> shake_as_connector(Call& call, Socket socket, PortNotes& notes);
Task<> shake_as_acceptor(Call& call, Socket socket, PortNotes& notes);

}  // namespace sluice::connect
