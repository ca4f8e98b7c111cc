#include "link/send_window.hpp"

#include <deque>

#include "test/support/property.hpp"

namespace sluice::link {
namespace {

// A send queue as hardware has it: slots come free only when a completion is polled.
struct HardwareQueue {
  // Offers one request, and returns whether it was taken.
  bool post(SendWindow& window) {
    if (window.room() == 0) return false;
    if (window.outstanding() == true_depth) {
      window.on_refused();
      ++refusals;
      return false;
    }
    const bool signalled = window.must_signal(1, window.unsignalled() + 1);
    if (signalled) completions.push_back(window.sequence(1));
    window.on_posted(signalled);
    ++posted;
    return true;
  }

  void poll(SendWindow& window) {
    if (completions.empty()) return;
    window.on_completed(completions.front());
    completions.pop_front();
    ++polled;
  }

  std::uint32_t true_depth;
  std::deque<std::uint32_t> completions{};
  unsigned posted = 0;
  unsigned polled = 0;
  unsigned refusals = 0;
};

TEST(SendWindow, NeverOverflowsAndNeverSticksWhateverTheQueueReallyHolds) {
  test::check_property([](const std::vector<bool>& posts_or_polls) {
    const auto granted = *rc::gen::inRange<std::uint32_t>(1, 40);
    HardwareQueue queue{*rc::gen::inRange<std::uint32_t>(1, granted + 1)};
    std::uint32_t proven = 1;
    SendWindow window{granted, proven};
    for (const bool posts : posts_or_polls) {
      for (int i = 0; posts && i < 3; ++i)
        RC_ASSERT((queue.post(window) || window.completion_due()));
      if (!posts) queue.poll(window);
      RC_ASSERT(proven <= queue.true_depth);
    }
    RC_ASSERT((queue.true_depth < granted || queue.refusals == 0));
  });
}

TEST(SendWindow, SignalsOneInSixteenOnceTheDepthIsProven) {
  std::uint32_t proven = 64;
  SendWindow window{64, proven};
  HardwareQueue queue{64};
  for (int i = 0; i < 1600; ++i) {
    ASSERT_TRUE(queue.post(window));
    queue.poll(window);
  }
  EXPECT_EQ(queue.polled, 100);
}

TEST(SendWindow, ShrinksToWhatWasHeldAndGrowsBack) {
  std::uint32_t proven = 1;
  SendWindow window{8, proven};
  HardwareQueue queue{3};
  while (queue.post(window)) {
  }
  EXPECT_EQ(window.limit(), 3);

  queue.true_depth = 8;
  for (int i = 0; i < 200; ++i) {
    queue.poll(window);
    queue.post(window);
  }
  EXPECT_EQ(window.limit(), 8);
  EXPECT_EQ(queue.refusals, 1);
}

}  // namespace
}  // namespace sluice::link
