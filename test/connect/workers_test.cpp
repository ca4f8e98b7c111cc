#include "connect/workers.hpp"

#include <gtest/gtest.h>

#include <latch>
#include <list>
#include <mutex>

namespace sluice::connect {
namespace {

TEST(Workers, AJobThatIsGivenUpBeforeItsTurnLetsGoOfAllAtOnce) {
  const SteadyClock clock;
  progress::SharedEngine shared{clock, {}, [](LogLevel, std::string_view) {}};
  const std::scoped_lock lock{shared};
  const std::unique_ptr<Loop> loop = Loop::create(shared).value();
  std::latch all_busy{Workers::kMostThreads};
  std::latch may_end{1};
  Workers workers{*loop, Workers::Ending::wait};
  std::list<Workers::Run> blocking;
  while (blocking.size() < Workers::kMostThreads) {
    const auto block = [&] {
      all_busy.count_down();
      may_end.wait();
    };
    blocking.emplace_back(workers, block).await_suspend(std::noop_coroutine());
  }
  all_busy.wait();

  const auto owned = std::make_shared<int>();
  Workers::Run{workers, [owned] { ADD_FAILURE() << "it has run"; }}.await_suspend(
      std::noop_coroutine());
  EXPECT_EQ(owned.use_count(), 1);
  may_end.count_down();
}

}  // namespace
}  // namespace sluice::connect
