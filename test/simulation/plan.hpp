#pragma once

#include <vector>

#include "test/simulation/node.hpp"

namespace sluice::simulation {

// What a seed settles before anything runs.
struct Plan {
  struct Route {
    std::size_t client;
    std::size_t server;
  };

  static Plan draw(Random& random, bool keyed);

  bool calm = false;  // No faults, so nothing may fail or wait for a timer.
  bool short_heap = false;
  bool keyed = false;  // Each node that can have a key has.
  Duration peer_timeout{};
  Duration wire_delay{};
  std::vector<Route> routes;
  std::vector<Settings> nodes;
  std::size_t actions = 0;
  std::size_t largest_bytes = 0;
  std::size_t tags = 0;
  std::size_t rails = 1;  // The most ports that a node has.
};

}  // namespace sluice::simulation
