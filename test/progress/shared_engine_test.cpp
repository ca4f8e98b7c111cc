#include "progress/shared_engine.hpp"

#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <future>
#include <latch>
#include <mutex>
#include <span>
#include <thread>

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

}  // namespace
}  // namespace sluice::progress
