// Who may be a peer, by the options in force. No sockets and no threads.
#pragma once

#include <algorithm>
#include <optional>

#include "base/options.hpp"

namespace sluice::connect {

// Whether it may call us. Nothing limits whom we call.
inline bool is_allowed(const Options& options, const IpAddress& caller) {
  return options.allow.empty() || any_contains(options.allow, caller);
}

// Whichever end calls.
inline bool needs_key(const Options& options, const IpAddress& peer) {
  return !options.key_file.keys.empty() && !any_contains(options.keyless, peer);
}

// Whether what it has proved, if anything, is still enough.
inline bool is_vouched_for(const Options& options, const IpAddress& peer,
                           std::optional<Fingerprint> proved) {
  return !needs_key(options, peer) ||
         (proved && std::ranges::count(options.key_file.keys, *proved, &Key::fingerprint) > 0);
}

}  // namespace sluice::connect
