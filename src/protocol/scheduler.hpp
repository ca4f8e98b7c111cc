#pragma once

#include <functional>
#include <optional>

#include "base/runtime.hpp"
#include "memory/pin_budget.hpp"
#include "protocol/job.hpp"

namespace sluice::protocol {

// Has one job at a time. Both calls are made under the lock.
class JobOwner : Immovable {
 public:
  // The job that is due, if any. It lives in its owner, so that letting go of memory needs none.
  virtual Job* plan() = 0;
  // When that has run, or at once if there was none. It may destroy the owner.
  virtual void finish() = 0;

 protected:
  ~JobOwner() = default;

 private:
  friend class Scheduler;
  enum class Work : std::uint8_t { none, out, out_and_more_due };

  ListHook hook_;
  Work work_ = Work::none;
};

// Asks for jobs when something has changed for their owners, and hands them to the executor.
class Scheduler : Immovable {
 public:
  // `on_starved` is called now and then while owners wait for memory and none moves.
  // `on_broken` gets what an owner has thrown.
  Scheduler(Runtime& runtime, Executor& executor, std::function<void()> on_starved,
            std::function<void(const Error&)> on_broken);

  void schedule(JobOwner& owner);
  // For a new owner whose job can wait. Scheduling it sooner ends that.
  void schedule_when_idle(JobOwner& owner) { for_idle_time_.push_back(owner); }
  // Only one at a time, since news may come meanwhile. Returns whether any was waiting.
  bool on_idle() {
    if (for_idle_time_.empty()) [[likely]]
      return false;
    schedule(for_idle_time_.front());
    return true;
  }
  void plan_all() noexcept {
    while (!due_.empty()) plan(take_front(due_));
  }
  void on_done(Job& job) noexcept;

  // Sets an owner aside until memory may be free. False once the wait has become hopeless: for a
  // whole peer timeout nobody could pin anything.
  bool wait_for_memory(JobOwner& owner, memory::PinUse use);
  void on_memory_moved();
  // Some is about to come back, so the wait is not hopeless.
  void expect_memory() { starved_since_.reset(); }
  // How long owners have waited for memory, in all. Time in which this process did not run is left
  // out, since nobody could have given any back.
  [[nodiscard]] Duration shortage_time() const { return shortage_time_; }

 private:
  using Queue = List<JobOwner, &JobOwner::hook_>;

  static constexpr Duration kRetryPause = std::chrono::milliseconds{10};

  void plan(JobOwner& owner) noexcept;
  void contain(auto&& step) noexcept;
  void start_retry_timer();
  void on_retry_timer();
  void retry_waiters();

  Runtime& runtime_;
  Executor& executor_;
  std::function<void()> on_starved_;
  std::function<void(const Error&)> on_broken_;
  Queue due_;
  Queue for_idle_time_;
  // Apart, so that a grant that does not fit never holds up a send that does.
  Queue waiting_to_grant_;
  Queue waiting_to_send_;
  Duration shortage_time_{};
  std::optional<Duration> starved_since_;  // In shortage time.
  Instant retry_started_;
  Timer retry_timer_;
};

}  // namespace sluice::protocol
