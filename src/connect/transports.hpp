#pragma once

#include "connect/switchboard.hpp"

namespace sluice::connect {

// ib://: queue pairs are connected by hand, after a handshake over TCP.
Result<std::unique_ptr<Transport>> make_tcp_transport(Switchboard& switchboard);

// rdma://: the connection manager finds the device and the path.
Result<std::unique_ptr<Transport>> make_cm_transport(Switchboard& switchboard);

}  // namespace sluice::connect
