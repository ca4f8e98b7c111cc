#include "connect/workers.hpp"

#include <utility>

#include "base/assert.hpp"
#include "connect/task.hpp"
#include "progress/thread.hpp"

namespace sluice::connect {

Workers::Run::Run(Workers& workers, std::function<void()> work)
    : workers_{workers}, job_{std::make_shared<Job>(Job{std::move(work), std::noop_coroutine()})} {
  const auto outside = workers_.loop_.unlocked();
  workers_.submit(job_);
}

// Redials can be given up faster than their jobs run, and those would pile up ahead of all others.
Workers::Run::~Run() {
  if (!std::exchange(job_->waiter, nullptr)) return;
  const std::scoped_lock lock{workers_.queue_->mutex};
  workers_.queue_->waiting.remove(job_);
}

Workers::Workers(Loop& loop, Ending ending) : loop_{loop}, ending_{ending} {
  queue_->bell = loop.bell();
}

Workers::~Workers() {
  std::unique_lock lock{queue_->mutex};
  queue_->bell = nullptr;
  queue_->waiting.clear();
  const bool leave = ending_ == Ending::leave_behind && queue_->busy_threads > 0;
  lock.unlock();
  queue_->wanted.notify_all();
  for (std::thread& thread : threads_) leave ? thread.detach() : thread.join();
}

void Workers::submit(std::shared_ptr<Job> job) {
  std::unique_lock lock{queue_->mutex};
  if (queue_->waiting.size() + queue_->busy_threads >= threads_.size() &&
      threads_.size() < kMostThreads) {
    threads_.reserve(kMostThreads);
    auto thread = progress::start_thread("sluice-worker", [queue = queue_] { serve(*queue); });
    if (thread || threads_.empty()) threads_.push_back(must(std::move(thread)));
  }
  queue_->waiting.push_back(std::move(job));
  lock.unlock();
  queue_->wanted.notify_one();
}

void Workers::serve(Queue& queue) {
  for (;;) {
    std::unique_lock lock{queue.mutex};
    queue.wanted.wait(lock, [&] { return queue.bell == nullptr || !queue.waiting.empty(); });
    if (queue.bell == nullptr) return;
    Jobs taken;
    taken.splice(taken.end(), queue.waiting, queue.waiting.begin());
    ++queue.busy_threads;
    lock.unlock();
    static_cast<void>(attempt(taken.front()->work));  // If it throws, its result stays a failure.
    lock.lock();
    --queue.busy_threads;
    queue.finished.splice(queue.finished.end(), taken);
    const std::shared_ptr<const Bell> bell = queue.bell;
    lock.unlock();  // Or the loop would wait for it, holding the engine's lock.
    if (bell) bell->ring();
  }
}

bool Workers::resume_one_finished() {
  std::unique_lock lock{queue_->mutex};
  if (queue_->finished.empty()) return false;
  const std::shared_ptr<Job> job = std::move(queue_->finished.front());
  queue_->finished.pop_front();
  lock.unlock();
  if (const auto waiter = std::exchange(job->waiter, nullptr)) waiter.resume();
  return true;
}

// The threads did not come along, so they can be neither joined nor woken.
void Workers::after_fork_in_child() {
  for (std::thread& thread : threads_) std::construct_at(&thread);
  threads_.clear();
  std::construct_at(&queue_->wanted);
  queue_->mutex.unlock();
}

}  // namespace sluice::connect
