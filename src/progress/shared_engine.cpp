#include "progress/shared_engine.hpp"

#include <thread>
#include <utility>

namespace sluice::progress {

using adapter::Adapter;

Status SharedEngine::open_descriptors() {
  inherited_ = false;
  adapter::AdapterSet& adapters = engine_.adapters();
  return adapters.open_descriptors()
      .and_then([&] { return Wakers::create(adapters.completion_descriptor()); })
      .map([&](Wakers wakers) { wakers_ = std::move(wakers); });
}

void SharedEngine::settle() noexcept {
  if (inherited_) return;
  const Uncancellable uncancellable;
  engine_.settle();
  if (!jobs_.empty()) jobs_running_ == 0 ? run_jobs() : call_crew_if_due();
  if (waiters_ > 0) tell_news();
}

// Copies and registrations can keep a test call from its next poll for long. It is not absent.
void SharedEngine::settle_while_testing() noexcept {
  ++settling_testers_;
  settle();
  --settling_testers_;
  ++polls_;
}

// Others can add jobs while this thread works without the lock, so it does only so many. Once the
// crew is at work, it does better to go back to its caller.
void SharedEngine::run_jobs() {
  constexpr int kMostInOneVisit = 64;
  for (int done = 0; done < kMostInOneVisit && !jobs_.empty() && jobs_running_ == 0; ++done) {
    run_next_job();
  }
  if (jobs_.empty()) return;
  call_crew_if_due();
  if (jobs_running_ == 0) leave_jobs();
}

void SharedEngine::help() {
  while (!jobs_.empty() && !forking_) run_next_job();
  if (!jobs_.empty()) leave_jobs();
  if (waiters_ > 0) tell_news();
}

void SharedEngine::leave_jobs() {
  engine_.runtime().unsettled = true;
  engine_.runtime().timers.start(leftover_jobs_, {});
}

void SharedEngine::run_next_job() {
  protocol::Job& job = jobs_.take();
  if (waiters_ > 0) tell_news();  // What the last job finished must not wait for this one.
  if (!jobs_.empty()) call_crew_if_due();
  ++jobs_running_;
  mutex_.unlock();
  // Handing the lock over can cost this thread its core, and more threads are no cure for that.
  const Instant began = now();
  job.run();
  const Instant ended = now();
  mutex_.lock();
  --jobs_running_;
  spin_.on_bulk_work(ended);
  usual_job_time_ += (ended - began - usual_job_time_) / 8;
  engine_.scheduler().on_done(job);
  engine_.settle();
}

void SharedEngine::call_crew_if_due() {
  constexpr Duration kWorthAWakeUp = std::chrono::microseconds{30};
  if (usual_job_time_ >= kWorthAWakeUp && !forking_) crew_.call();
}

void SharedEngine::tell_news() {
  const std::uint64_t news = engine_.news();
  if (std::exchange(news_told_, news) == news) return;
  if (sleeper_) wakers_->ring();
  if (any_behind_sleeper()) behind_sleeper_.notify_all();
}

void SharedEngine::keep_waiting(Duration patience, const std::function<bool()>& ready,
                                int watched) {
  const Uncancellable uncancellable;
  const Instant deadline = now() + patience;
  while (pause(deadline, watched)) {
    progress();
    if (ready()) break;
  }
  if (any_behind_sleeper()) behind_sleeper_.notify_all();  // One of them must take over.
}

// Returns false once the deadline has passed.
bool SharedEngine::pause(Instant deadline, int watched) {
  const Instant present = now();
  if (present >= deadline) return false;
  if (waiters_ > 0) tell_news();
  const std::uint64_t activity = engine_.activity();
  if (std::exchange(activity_seen_, activity) != activity) spin_.on_traffic(present);

  if (const Spin::Way way = spin_.way_at(present); way != Spin::Way::sleep) {
    if (way == Spin::Way::yield) {
      mutex_.unlock();
      std::this_thread::yield();
      const Instant back = now();
      mutex_.lock();
      spin_.on_yielded(present, back);
    } else if (mutex_.contended()) {
      mutex_.unlock();
      mutex_.lock();
    }
    return true;
  }
  if (!sleeper_ && wakers_) return sleep_on_adapters(present, deadline, watched);
  news_told_ = engine_.news();
  ++waiters_;
  behind_sleeper_.wait(mutex_, deadline - present);
  --waiters_;
  return true;
}

// Returns false if nothing came in all that time.
bool SharedEngine::sleep_on_adapters(Instant present, Instant deadline, int watched) {
  // Arming tells only of completions that come afterwards.
  engine_.adapters().for_each(&Adapter::arm);
  if (engine_.poll()) {
    settle();
    return true;
  }
  const auto most = std::chrono::ceil<std::chrono::milliseconds>(deadline - present);
  if (sleep(most, watched)) return true;
  spin_.on_woken(most, now() - present);
  return false;
}

// The control thread may miss the events that are taken here, and this thread may leave next.
void SharedEngine::take_completion_events() {
  stood_in_for_ ? stand_in() : engine_.adapters().for_each(&Adapter::take_completion_events);
}

bool SharedEngine::app_is_polling() {
  return std::exchange(polls_seen_, polls_) != polls_ || sleeper_ || settling_testers_ > 0;
}

void SharedEngine::stand_in() {
  stood_in_for_ = true;
  engine_.adapters().for_each(&Adapter::take_completion_events);
  engine_.adapters().for_each(&Adapter::arm);
  engine_.adapters().for_each(&Adapter::poll_all);
}

void SharedEngine::before_fork() {
  control_mutex_.lock();
  mutex_.lock();
  forking_ = true;
  while (jobs_running_ > 0) {
    mutex_.unlock();
    std::this_thread::yield();
    mutex_.lock();
  }
  forking_ = false;
  engine_.heap().before_fork();
}

void SharedEngine::after_fork_in_parent() {
  engine_.heap().after_fork();
  mutex_.unlock();
  control_mutex_.unlock();
}

void SharedEngine::after_fork_in_child() {
  inherited_ = true;
  engine_.adapters().abandon();
  wakers_.reset();
  crew_.after_fork_in_child();
  sleeper_ = stood_in_for_ = false;
  waiters_ = settling_testers_ = 0;

  control_mutex_.forget_contenders();
  mutex_.forget_contenders();
  after_fork_in_parent();
}

}  // namespace sluice::progress
