#include "progress/shared_engine.hpp"

#include <gtest/gtest.h>
#include <poll.h>

#include <array>
#include <filesystem>
#include <functional>
#include <future>
#include <latch>
#include <mutex>
#include <span>
#include <thread>

#include "test/support/manual_clock.hpp"

namespace sluice::progress {
namespace {

using namespace std::chrono_literals;

class ScriptedJob final : public protocol::JobOwner, private protocol::Job {
 public:
  protocol::Job* plan() override { return this; }
  void run() noexcept override { on_work(); }
  void finish() override { on_finish(); }

  std::function<void()> on_work = [] {};
  std::function<void()> on_finish = [] {};
};

TEST(SharedEngine, ASleeperHearsOfOneJobWhileTheNextIsAtWork) {
  SteadyClock clock;
  Options options;
  options.spin = std::chrono::microseconds{0};
  SharedEngine shared{clock, options, [](LogLevel, std::string_view) {}};
  ASSERT_TRUE(shared.open_descriptors());
  protocol::Engine& engine = shared.engine();
  protocol::Operation& operation =
      engine.operations().open(engine.peers().look_up({"nobody", 1}, nullptr),
                               {{nullptr, 0}, nullptr, 1, protocol::Kind::receive, 0});

  std::promise<void> waiting;
  const auto sleeper = std::async(std::launch::async, [&] {
    const std::scoped_lock lock{shared};
    waiting.set_value();
    shared.wait(1h, [&] { return operation.finished; });
  });
  waiting.get_future().wait();

  ScriptedJob first;
  ScriptedJob second;
  first.on_finish = [&] { engine.operations().succeed(operation, 0); };
  second.on_work = [&] { EXPECT_EQ(sleeper.wait_for(30s), std::future_status::ready); };
  const std::scoped_lock lock{shared};  // The sleeper lets go of it only to sleep.
  engine.scheduler().schedule(first);
  engine.scheduler().schedule(second);
}

// Its receives are posted, so that an error makes completions.
std::unique_ptr<link::Link> initialised_link(protocol::Engine& engine) {
  const adapter::AdapterPort found = engine.adapters().preferred().value();
  auto link = link::Link::reserve(found.adapter, engine.runtime()).value();
  adapter::QueuePair& queue_pair = link->queue_pair();
  EXPECT_TRUE(queue_pair.create() && link->enlist(engine.requests()) &&
              verbs::apply(queue_pair.handle(), verbs::to_init(found.port.number, 0)) &&
              queue_pair.post_receives());
  return link;
}

class TwoLinks : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(shared.open_descriptors());
    links = {initialised_link(engine), initialised_link(engine)};
  }

  static void flush_receives(link::Link& link) {
    ASSERT_TRUE(verbs::apply(link.queue_pair().handle(), verbs::to_state(IBV_QPS_ERR)));
  }
  // Whether it took in a completion.
  bool wait(Duration patience) {
    const std::uint64_t before = engine.activity();
    shared.wait(patience, [&] { return engine.activity() != before; });
    return engine.activity() != before;
  }

  SteadyClock clock;
  SharedEngine shared{clock, parse_options("spin_us=0,shared_receives=off", "").value().options,
                      [](LogLevel, std::string_view) {}};
  protocol::Engine& engine = shared.engine();
  std::unique_lock<SharedEngine> lock{shared};
  std::array<std::unique_ptr<link::Link>, 2> links;
};

TEST_F(TwoLinks, OnlyOneTestAfterAnIdleNapLeavesTheQueuesToTheStandIn) {
  shared.stand_in();
  ASSERT_FALSE(wait(1ms));
  flush_receives(*links[0]);
  EXPECT_FALSE(wait(0ms));
  EXPECT_TRUE(wait(0ms));
}

TEST_F(TwoLinks, WithNoStandInEveryTestPolls) {
  ASSERT_FALSE(wait(1ms));
  flush_receives(*links[0]);
  EXPECT_TRUE(wait(0ms));
}

TEST_F(TwoLinks, AnIdleNapTakesInWhatCameBeforeIt) {
  shared.stand_in();
  ASSERT_FALSE(wait(1ms));
  flush_receives(*links[0]);
  EXPECT_TRUE(wait(10ms));
}

TEST_F(TwoLinks, AnIdleNapLeavesNoWorkUndone) {
  shared.stand_in();
  ASSERT_FALSE(wait(1ms));
  engine.runtime().unsettled = true;
  wait(1ms);
  EXPECT_FALSE(engine.unsettled());
}

TEST_F(TwoLinks, ALongWaitAfterAnIdleNapOutlastsOtherTraffic) {
  shared.stand_in();
  ASSERT_FALSE(wait(1ms));
  flush_receives(*links[0]);
  int looks = 0;
  shared.wait(1h, [&] { return engine.activity() > 0 && ++looks == 2; });
  EXPECT_EQ(looks, 2);
}

TEST_F(TwoLinks, ASleeperThatTakesTheStandInsEventLeavesTheQueuesArmed) {
  shared.stand_in();

  std::promise<void> waiting;
  const auto sleeper = std::async(std::launch::async, [&] {
    const std::scoped_lock own{shared};
    waiting.set_value();
    shared.wait(1h, [&] { return engine.activity() > 0; });
  });
  lock.unlock();
  waiting.get_future().wait();
  lock.lock();  // The sleeper lets go of it only to sleep.
  flush_receives(*links[0]);
  lock.unlock();
  sleeper.wait();

  lock.lock();
  pollfd watched{engine.adapters().completion_descriptor(), POLLIN, 0};
  EXPECT_EQ(poll(&watched, 1, 0), 0);
  flush_receives(*links[1]);
  EXPECT_EQ(poll(&watched, 1, 10'000), 1);
}

TEST(SharedEngine, JobsRunSideBySideOnceTheyHaveProvedSlow) {
  SteadyClock clock;
  Options options;
  options.job_threads = 3;
  std::array<ScriptedJob, 3> jobs;
  std::latch all_at_work{jobs.size()};
  std::latch all_finished{jobs.size()};
  SharedEngine shared{clock, options, [](LogLevel, std::string_view) {}};
  ASSERT_TRUE(shared.open_descriptors());
  const auto schedule = [&](std::span<ScriptedJob> some) {
    const std::scoped_lock lock{shared};
    for (ScriptedJob& job : some) shared.engine().scheduler().schedule(job);
  };
  jobs[0].on_work = [] { std::this_thread::sleep_for(2ms); };
  schedule(std::span{jobs}.first(1));

  for (ScriptedJob& job : jobs) {
    job.on_work = [&] { all_at_work.arrive_and_wait(); };
    job.on_finish = [&] { all_finished.count_down(); };
  }
  schedule(jobs);
  all_finished.wait();
  const std::scoped_lock lock{shared};
  EXPECT_FALSE(shared.engine().unsettled());
}

// Handing the lock over, or waiting for it, can take any time.
TEST(SharedEngine, TimeAroundTheLockDoesNotMakeJobsSlow) {
  // A second passes just before and just after each reading under the lock, and at no other time.
  struct : Clock {
    Instant now() const override {
      if (engine == nullptr) return time.now();
      if (engine->try_lock()) {
        engine->unlock_with_no_news();
        return time.now();
      }
      time.advance(2s);
      return time.now() - 1s;
    }
    mutable test::ManualClock time;
    SharedEngine* engine = nullptr;
  } clock;
  std::array<ScriptedJob, 3> jobs;
  Options options;
  options.job_threads = 3;
  SharedEngine shared{clock, options, [](LogLevel, std::string_view) {}};
  ASSERT_TRUE(shared.open_descriptors());
  const auto threads = [] {
    return std::ranges::distance(std::filesystem::directory_iterator{"/proc/self/task"});
  };

  const auto before = threads();
  clock.engine = &shared;
  {
    const std::scoped_lock lock{shared};
    for (ScriptedJob& job : jobs) shared.engine().scheduler().schedule(job);
  }
  clock.engine = nullptr;
  EXPECT_LE(threads(), before);
}

}  // namespace
}  // namespace sluice::progress
