#pragma once

#include <infiniband/verbs.h>

#include "test/simulation/world.hpp"

namespace sluice::simulation {

// From now on, what is posted on this device is traced and counted in the world's coverage.
void tap_wire(ibv_context& context, World& world, const std::string& node);

}  // namespace sluice::simulation
