#include <gmock/gmock.h>

#include <memory>

#include "base/log.hpp"
#include "base/object_pool.hpp"
#include "base/timers.hpp"
#include "test/support/manual_clock.hpp"

namespace sluice {
namespace {

using namespace std::chrono_literals;

TEST(Timers, RunInOrderAndOnlyWhenDue) {
  test::ManualClock clock;
  Timers timers{clock};
  std::string order;
  Timer late{[&] { order += 'l'; }};
  Timer early{[&] { order += 'e'; }};
  Timer stopped{[&] { order += 's'; }};
  timers.start(late, 3s);
  timers.start(early, 5s);
  timers.start(early, 1s);
  timers.start(stopped, 2s);
  stopped.stop();

  timers.run_due();
  EXPECT_EQ(order, "");
  clock.advance(3s);
  timers.run_due();
  EXPECT_EQ(order, "el");
  EXPECT_FALSE(timers.next_deadline());
}

TEST(Timers, ThatTakeTooLongLeaveTheRestForTheNextTurn) {
  test::ManualClock clock;
  Timers timers{clock};
  std::string order;
  Timer quick{[&] { order += 'q'; }};
  Timer slow{[&] {
    order += 's';
    clock.advance(2ms);
  }};
  Timer last{[&] { order += 'l'; }};
  for (Timer* each : {&quick, &slow, &last}) timers.start(*each, {});

  timers.run_due(1ms);
  EXPECT_EQ(order, "qs");
  timers.run_due(1ms);
  EXPECT_EQ(order, "qsl");
}

TEST(Timers, AnActionMayDestroyItsOwnTimerAndOthers) {
  test::ManualClock clock;
  Timers timers{clock};
  int runs = 0;
  std::array<std::unique_ptr<Timer>, 2> both;
  for (auto& timer : both) {
    timer = std::make_unique<Timer>([&] {
      both = {};
      ++runs;
    });
    timers.start(*timer, {});
  }
  timers.run_due();
  EXPECT_EQ(runs, 1);
}

TEST(Log, ABurstFromOnePlaceIsCutShortAndCounted) {
  test::ManualClock clock;
  std::vector<std::string> lines;
  Log log{clock, LogLevel::warning,
          [&](LogLevel, std::string_view line) { lines.emplace_back(line); }};
  const auto noise = [&](int number) { log.write(LogLevel::warning, "noise {}", number); };

  for (int i = 0; i < 1000; ++i) noise(i);
  log.write(LogLevel::error, "another place");
  log.write(LogLevel::info, "too fine");
  clock.advance(10s);
  noise(1000);

  ASSERT_EQ(lines.size(), 12);
  EXPECT_EQ(lines[10], "another place");
  EXPECT_EQ(lines[11], "noise 1000 (990 lines like this were left out)");
}

TEST(ObjectPool, FindsOnlyLiveRecords) {
  ObjectPool<std::uint64_t> pool;
  std::vector<std::uintptr_t> addresses;
  for (std::uint64_t i = 0; i < 1000; ++i) {
    addresses.push_back(reinterpret_cast<std::uintptr_t>(&pool.create(i)));
  }
  pool.destroy(*pool.find(addresses[500]));

  EXPECT_EQ(*pool.find(addresses[999]), 999);
  EXPECT_EQ(pool.find(addresses[500]), nullptr);
  EXPECT_EQ(pool.find(addresses[7] + 1), nullptr);
  EXPECT_EQ(pool.find(0), nullptr);
}

}  // namespace
}  // namespace sluice
