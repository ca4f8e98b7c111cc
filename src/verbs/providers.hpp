// The one table of what each provider in rdma-core does. doc/adapters.md gives the evidence.
#pragma once

#include <string_view>

#include "verbs/features.hpp"

namespace sluice::verbs {

enum class Make : std::uint8_t {
  hardware,   // Its rings are pinned, and count against the lock limit.
  software,   // The kernel runs its queues.
  soft_roce,  // The same. It never says that a QP has gone quiet, and fails an unroutable send.
};

// A quiet call only touches memory. Another may write() or print, and so be a cancellation point.
enum class Call : std::uint8_t { unknown, quiet };

struct Provider {
  FeatureSet features;
  Make make = Make::hardware;
  Call doorbell = Call::unknown;
  Call poll = Call::unknown;
  bool counts_windows = true;  // mlx4 has windows, but leaves max_mw at 0.
};

// An adapter that is not in the table gets no optional feature: plain sends and writes do all.
Provider identify_provider(const ibv_device_attr& limits, std::string_view device_name);

}  // namespace sluice::verbs
