#pragma once

#include <boost/intrusive/set.hpp>
#include <functional>
#include <optional>
#include <utility>

#include "base/clock.hpp"

namespace sluice {

// A one-shot deadline. Destroying it stops it, and its action may destroy it.
class Timer : Immovable {
 public:
  explicit Timer(std::function<void()> action) : action_{std::move(action)} {}

  [[nodiscard]] bool running() const { return hook_.is_linked(); }
  void stop() { hook_.unlink(); }

 private:
  friend class Timers;
  using Hook =
      boost::intrusive::set_member_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

  friend bool operator<(const Timer& a, const Timer& b) { return a.deadline_ < b.deadline_; }

  Hook hook_;
  Instant deadline_;
  std::function<void()> action_;
};

// All deadlines of one engine. One thread runs them, so the data path never reads a clock.
class Timers : Immovable {
 public:
  using Work = std::function<void()>;
  // Does the work, and may let other threads into the engine meanwhile.
  using Aside = std::function<void(const Work&)>;

  explicit Timers(const Clock& clock) : clock_{clock} {}

  [[nodiscard]] Instant now() const { return clock_.now(); }

  void start(Timer& timer, Duration delay) { start_at(timer, now() + delay); }
  // Ends on a multiple of `period`, so that the beats of many links share one wake-up.
  void start_on_beat(Timer& timer, Duration period);

  [[nodiscard]] std::optional<Instant> next_deadline() const;
  // It begins none after the first once `longest` has passed.
  void run_due(Duration longest = Duration::max(), Aside aside = {});
  // For an action whose work blocks, and touches nothing that other threads do. No other action
  // runs meanwhile.
  void do_aside(const Work& work) const { aside_ ? aside_(work) : work(); }

  // Tells the thread that runs the timers that it must wake sooner than it planned.
  void on_earlier_deadline(std::function<void()> wake) { wake_ = std::move(wake); }

 private:
  void start_at(Timer& timer, Instant deadline);

  const Clock& clock_;
  boost::intrusive::multiset<Timer,
                             boost::intrusive::member_hook<Timer, Timer::Hook, &Timer::hook_>,
                             boost::intrusive::constant_time_size<false>>
      running_;
  std::function<void()> wake_;
  Aside aside_;  // Of the present run.
};

}  // namespace sluice
