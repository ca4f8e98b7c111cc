#pragma once

#include <infiniband/verbs.h>

#include "base/error.hpp"
#include "verbs/providers.hpp"

namespace sluice::verbs {

constexpr const char* kCausesOfSilence =
    "the peer is gone, a link is down, or the two ports differ in MTU, GID or partition";

// What a queue pair's failure means for the session that uses it.
enum class Blame : std::uint8_t {
  path,                  // A port, cable or device let it down. A new queue pair may do better.
  path_or_stopped_peer,  // The same, unless the peer is only stopped and out of buffers.
  session,               // A rule was broken, or state was lost. Trying again would hide that.
};

Blame blame_for(ibv_wc_status status, Make make) noexcept;
// A failed completion in words, with its usual cause.
Error explain(ibv_wc_status status) noexcept;

}  // namespace sluice::verbs
