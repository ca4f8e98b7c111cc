// Names that one user's processes share. They are abstract sockets, so each dies with its holder.
#pragma once

#include <string>

#include "soft/descriptor.hpp"

namespace sluice::soft {

// Each gives a non-blocking SOCK_SEQPACKET socket, or throws the errno.
Descriptor claim_name(const std::string& name);
Descriptor call_name(const std::string& name);

// The process at the far end. Throws if it is another user's.
pid_t process_behind(const Descriptor& socket);

}  // namespace sluice::soft
