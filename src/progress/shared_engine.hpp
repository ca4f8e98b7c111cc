#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "base/uncancellable.hpp"
#include "progress/crew.hpp"
#include "progress/futex.hpp"
#include "progress/spin.hpp"
#include "progress/wakers.hpp"
#include "protocol/engine.hpp"

namespace sluice::progress {

// An engine that threads share. Data moves on whichever thread is inside; there is no hand-off.
// Only when slow jobs queue up do threads of its own join in. Of the threads that wait, one sleeps
// on the adapters and a bell, and the others behind it. Unlocking, progress() and wait() add no
// cancellation point to their caller's.
class SharedEngine : Immovable {
 public:
  SharedEngine(const Clock& clock, Options options, Log::Sink sink)
      : engine_{clock, jobs_, std::move(options), std::move(sink)} {}

  // Before anything else, and again in a forked child once Engine::fail_inherited() has run.
  Status open_descriptors();

  // The lock, for std::scoped_lock. Unlocking first does whatever the visit has left to do.
  void lock() { mutex_.lock(); }
  bool try_lock() { return mutex_.try_lock(); }
  void unlock() noexcept {
    if (engine_.unsettled() || waiters_ > 0) [[unlikely]]
      settle();
    mutex_.unlock();
  }
  // For the control thread, whose steps can wait for firmware.
  void lock_last() noexcept { mutex_.lock_last(); }
  // Between two steps of a long visit.
  void let_others_in() noexcept {
    if (!mutex_.contended()) return;
    unlock();
    lock_last();
  }
  // After a visit that left nothing to do and nothing to report.
  void unlock_with_no_news() noexcept { mutex_.unlock(); }

  // Held by whoever runs the control loop, but for its sleep, and taken before the engine's lock.
  // It keeps a fork out of a step that has let go of that.
  [[nodiscard]] FairMutex& control_mutex() { return control_mutex_; }

  // Without the lock, before the engine is taken apart.
  void dismiss_crew() noexcept { crew_.dismiss(); }

  // The rest needs the lock, but for what the engine says is thread-safe.
  [[nodiscard]] protocol::Engine& engine() { return engine_; }

  // Takes in one batch of completions, and acts on them.
  void progress() {
    ++polls_;
    engine_.poll();
    if (engine_.unsettled()) [[unlikely]]
      settle_while_testing();
  }
  // Makes progress until `ready()` holds or `patience` has passed with nothing to do. It spins
  // while traffic is recent and then sleeps, without the lock. If `ready()` also depends on a
  // descriptor, pass that as `watched`; it wakes only a thread that has no other asleep before it.
  // A short wait of an idle process may end with the first traffic, ready or not.
  void wait(Duration patience, auto&& ready, int watched = -1) {
    if (ready()) return;
    if (rest_ != Rest::none) [[unlikely]] {
      const std::optional<Duration> left = rest(patience, watched);
      if (!left) return;
      patience = *left;
    }
    // About a round trip on hardware. Reading the clock, or yielding, would delay a quick answer.
    constexpr int kBriefPolls = 256;
    int polls = 0;
    do {
      progress();
      if (ready() || patience == Duration{}) return;
    } while (++polls < kBriefPolls && may_poll_on());
    keep_waiting(patience, std::cref(ready), watched);
  }

  // For the control thread. Whether an application thread has been looking after the adapters
  // since the last call.
  bool app_is_polling();
  // Does the same in its place. The completion queues then stay armed, until it stands down.
  void stand_in();
  void stand_down() { stood_in_for_ = false; }

  void before_fork();
  void after_fork_in_parent();
  void after_fork_in_child();

 private:
  // How much the last sleep says of the completion queues.
  enum class Rest : std::uint8_t {
    none,        // Something ended it, or has happened since.
    just_slept,  // It ran its full time, so they were empty a moment ago.
    awake,       // The same, but a test has taken its word already.
  };

  [[nodiscard]] Instant now() { return engine_.runtime().timers.now(); }
  [[nodiscard]] bool any_behind_sleeper() const { return waiters_ > (sleeper_ ? 1U : 0U); }
  [[nodiscard]] bool may_poll_on() const {
    return engine_.activity() != activity_seen_ && spin_.adapts() && waiters_ == 0 &&
           !mutex_.contended();
  }
  [[nodiscard]] bool is_undisturbed() const {
    return stood_in_for_ && !sleeper_ && !engine_.unsettled() &&
           engine_.activity() == activity_seen_;
  }
  std::optional<Duration> rest(Duration patience, int watched);
  void keep_waiting(Duration patience, const std::function<bool()>& ready, int watched);
  void settle_while_testing() noexcept;
  void settle() noexcept;
  void run_jobs();
  void run_next_job();
  void call_crew_if_due();
  void help();
  void leave_jobs();
  void tell_news();
  bool pause(Instant deadline, int watched);
  bool sleep_on_adapters(Instant present, Instant deadline, int watched);
  bool sleep(std::chrono::milliseconds most, int watched);
  void take_completion_events();

  FairMutex control_mutex_;
  FairMutex mutex_;
  protocol::JobQueue jobs_;
  unsigned jobs_running_ = 0;
  Duration usual_job_time_{};
  bool forking_ = false;
  protocol::Engine engine_;
  std::optional<Wakers> wakers_;
  Condition behind_sleeper_;
  bool inherited_ = false;  // In a forked child, until its links have been failed.
  bool sleeper_ = false;
  bool stood_in_for_ = false;
  Rest rest_ = Rest::none;
  unsigned waiters_ = 0;  // The sleeper, and those behind it.
  unsigned settling_testers_ = 0;
  std::uint64_t news_told_ = 0;
  std::uint64_t polls_ = 0;
  std::uint64_t polls_seen_ = 0;
  std::uint64_t activity_seen_ = 0;
  Spin spin_{engine_.runtime().options.spin};
  Timer leftover_jobs_{[] {}};  // Brings the control thread, in case nobody else comes.
  Crew crew_{mutex_, std::max(engine_.runtime().options.job_threads, 1U) - 1, [this] { help(); }};
};

// An idle process pays for each page that it touches between two naps. While the control thread
// watches the armed queues, a nap needs no poll and no clock, and nor does the test that follows
// it. Returns the patience that is left for the usual way, or nothing if not even a poll is due.
inline std::optional<Duration> SharedEngine::rest(Duration patience, int watched) {
  constexpr Duration kLongestNap = std::chrono::milliseconds{10};
  const Rest before = std::exchange(rest_, Rest::none);
  if (!is_undisturbed() || patience > kLongestNap) return patience;
  if (patience == Duration{}) {
    rest_ = Rest::awake;
    return before == Rest::just_slept ? std::nullopt : std::optional{patience};
  }
  const Uncancellable uncancellable;
  const bool woken = sleep(std::chrono::ceil<std::chrono::milliseconds>(patience), watched);
  if (any_behind_sleeper()) behind_sleeper_.notify_all();
  return woken ? std::optional{Duration{}} : std::nullopt;
}

// Returns false if nothing came in all that time.
inline bool SharedEngine::sleep(std::chrono::milliseconds most, int watched) {
  news_told_ = engine_.news();
  sleeper_ = true;
  ++waiters_;
  mutex_.unlock();
  const bool woken = wakers_->sleep(most, watched);
  mutex_.lock();
  sleeper_ = false;
  --waiters_;

  wakers_->silence();
  rest_ = woken ? Rest::none : Rest::just_slept;
  if (woken) take_completion_events();
  return woken;
}

// Lets go of the engine's lock for its lifetime. It leaves errno as the work inside did.
class Unlocked : Immovable {
 public:
  explicit Unlocked(SharedEngine& shared) : shared_{shared} { shared_.unlock(); }
  ~Unlocked() { shared_.lock_last(); }

 private:
  SharedEngine& shared_;
};

}  // namespace sluice::progress
