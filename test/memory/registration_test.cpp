#include "memory/registration.hpp"

#include <gtest/gtest.h>

#include <array>

#include "protocol/engine.hpp"
#include "soft/api.hpp"
#include "soft/simulation.hpp"
#include "test/support/manual_clock.hpp"

namespace sluice::memory {
namespace {

bool relaxes_ordering_with(const char* options) {
  soft::Simulation world;
  world.add_host("profile=mlx5");
  test::ManualClock clock;
  protocol::JobQueue jobs;
  protocol::Engine engine{clock, jobs, parse_options(options, "")->options, {}};
  EXPECT_TRUE(engine.adapters().open_descriptors());
  const auto adapter = engine.adapters().preferred().value().adapter;
  std::array<std::byte, 64> bytes{};
  const auto pinned =
      engine.heap().pin(*adapter->domain(), PinUse::granting, bytes, Access::remote_write).value();
  return (soft::own(&pinned->region()).key()->access & IBV_ACCESS_RELAXED_ORDERING) != 0;
}

TEST(Registration, RelaxesOrderingUnlessToldNotTo) {
  EXPECT_TRUE(relaxes_ordering_with(""));
  EXPECT_FALSE(relaxes_ordering_with("relaxed_ordering=off"));
}

}  // namespace
}  // namespace sluice::memory
