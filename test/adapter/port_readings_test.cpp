#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>

#include "protocol/engine.hpp"
#include "soft/simulation.hpp"
#include "test/support/manual_clock.hpp"

namespace sluice::adapter {
namespace {

using namespace std::chrono_literals;

// An engine with two devices, of which only the first is open. Its last reading is a minute old.
class PortReadings : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(engine.adapters().open_descriptors());
    ASSERT_TRUE(engine.adapters().preferred());
    ASSERT_EQ(ports_known(), 2U);
    clock.advance(1min);
    run_timers();
  }

  std::size_t ports_known() { return engine.adapters().port_addresses().size(); }
  // Returns how often they would have let go of the lock.
  int run_timers() {
    int times = 0;
    engine.run_timers(Duration::max(), [&](const Timers::Work& work) {
      ++times;
      work();
    });
    return times;
  }

  soft::Simulation world;
  soft::HostId host = world.add_host("profile=mlx5,devices=2");
  test::ManualClock clock;
  protocol::JobQueue jobs;
  protocol::Engine engine{clock, jobs, parse_options("log=off", "")->options, {}};
};

TEST_F(PortReadings, AnOldOneIsRenewedWithoutTheLockAndNotByWhoeverAsks) {
  world.set_port(host, false, 1);
  EXPECT_EQ(ports_known(), 2U);
  EXPECT_EQ(run_timers(), 1);
  EXPECT_EQ(ports_known(), 1U);
  EXPECT_EQ(run_timers(), 0);
}

TEST_F(PortReadings, AnEventRenewsItBeforeAnybodyAsks) {
  world.set_port(host, false, 0);
  engine.take_device_events();
  EXPECT_EQ(run_timers(), 1);
  EXPECT_EQ(ports_known(), 1U);
}

TEST_F(PortReadings, NoneIsMadeWhileNobodyAsks) {
  engine.take_device_events();
  EXPECT_EQ(run_timers(), 0);
}

TEST_F(PortReadings, ADeviceThatWasOpenedOnlyForOneIsClosedWithoutTheLock) {
  ASSERT_TRUE(engine.adapters().ports());
  EXPECT_EQ(world.counts(host).contexts, 2U);
  clock.advance(1min);
  EXPECT_EQ(run_timers(), 1);
  EXPECT_EQ(world.counts(host).contexts, 1U);
}

TEST_F(PortReadings, AChangeInTheInstantOfAnAnnouncementIsNotMissed) {
  world.set_port(host, false, 1);
  const Instant announced = clock.now();
  EXPECT_FALSE(engine.adapters().ports_have_changed_since(announced));
  run_timers();
  EXPECT_TRUE(engine.adapters().ports_have_changed_since(announced));
}

}  // namespace
}  // namespace sluice::adapter
