// An engine's state as text, for `sluice stat`. Each line is a record, with tabs between its
// fields:
//
//   sluice   release, scheme, nanoseconds since the start
//   counter  name, "total", "level" or "peak", value, help
//   peer     name, device, dialect, bytes sent, bytes received, requests outstanding, window,
//            credits, what it waits for, nanoseconds of that wait, nanoseconds of all waits,
//            whether it was told to hold its messages, whether it has told us to, requests,
//            the fingerprint of its key or "-"
//   rail     the peer's name, our port, its port, state, bulk bytes sent and received, failovers,
//            why it is down or "-"
//   host     IP address, connections now, bytes sent, bytes received, requests
//   port     name, "up", "down" or "unused"
//   oldest   the oldest open operation's peer, "send" or "receive", what it waits for, nanoseconds
//   option   key, "live" or "restart", the value in force, which may be empty
//   key      fingerprint
//   refusal  the latest over a key: IP address, nanoseconds since, why
//   histogram  name, help, sum in nanoseconds, the first bucket's bound in nanoseconds, and the
//            counts with spaces between; bounds double, and the last bucket has none
//   end
//
// A later release may add records, and fields at the end of one.
#pragma once

#include <string>
#include <string_view>

#include "protocol/engine.hpp"

namespace sluice::connect {

std::string take_snapshot(protocol::Engine& engine, std::string_view scheme, Duration uptime);

}  // namespace sluice::connect
