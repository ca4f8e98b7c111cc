// Changing the options of a running engine, for `sluice set`. The caller sends two lines, and shuts
// down its side:
//
//   "keep" or "evict": what becomes of connections that the new options would not let in
//   the settings, as in SLUICE_OPTIONS
//
// The answer is "done", a tab and the number of such connections; or "refused", a tab and the
// reason, and then nothing has changed.
#pragma once

#include <sys/socket.h>

#include "connect/connection_manager.hpp"

namespace sluice::connect {

constexpr std::size_t kLargestChange = 256 * kKiB;

Task<> serve_change(ConnectionManager& manager, Socket& caller, ucred who);

}  // namespace sluice::connect
