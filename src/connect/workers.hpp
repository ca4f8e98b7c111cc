#pragma once

#include <condition_variable>
#include <coroutine>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/immovable.hpp"
#include "connect/loop.hpp"
#include "connect/task.hpp"

namespace sluice::connect {

// A few threads, started on demand, for calls that block. It belongs to the loop's thread.
class Workers : Immovable {
  struct Job;

 public:
  // A path that leads nowhere holds one for a second, and a client may have many such.
  static constexpr std::size_t kMostThreads = 32;

  // What the destructor does about a job that is still running.
  enum class Ending : std::uint8_t { wait, leave_behind };

  // co_await it. If the waiter is destroyed first, a job that has begun still runs to its end, so
  // the work must own what it uses. Unless it was left behind, it is destroyed under the engine's
  // lock.
  class Run : public std::suspend_always, Immovable {
   public:
    // It hands the job over without the engine's lock, since the worker may take this very core.
    Run(Workers& workers, std::function<void()> work);
    ~Run();
    void await_suspend(std::coroutine_handle<> waiter) { job_->waiter = waiter; }

   private:
    Workers& workers_;
    std::shared_ptr<Job> job_;
  };

  // The loop is woken when a job has finished.
  Workers(Loop& loop, Ending ending);
  ~Workers();

  // Returns whether there was one.
  bool resume_one_finished();

  void before_fork() { queue_->mutex.lock(); }
  void after_fork_in_parent() { queue_->mutex.unlock(); }
  void after_fork_in_child();

 private:
  struct Job {
    std::function<void()> work;
    std::coroutine_handle<> waiter;  // Null once it has been resumed, or given up.
  };
  // Jobs move between lists whole, so that a worker never allocates.
  using Jobs = std::list<std::shared_ptr<Job>>;

  struct Queue {
    std::mutex mutex;
    std::condition_variable wanted;
    Jobs waiting;
    Jobs finished;
    std::size_t busy_threads = 0;
    std::shared_ptr<const Bell> bell;  // Null tells the threads to end.
  };

  static void serve(Queue& queue);
  void submit(std::shared_ptr<Job> job);

  Loop& loop_;
  Ending ending_;
  std::shared_ptr<Queue> queue_ = std::make_shared<Queue>();
  std::vector<std::thread> threads_;
};

// `work` must own what it uses, since the task may be destroyed first.
template <typename T>
Task<Result<T>> on_worker(Workers& workers, std::function<Result<T>()> work) {
  const auto result = std::make_shared<Result<T>>(failure(Errc::no_memory, "no memory"));
  Workers::Run run{workers, [result, work = std::move(work)] { *result = work(); }};
  co_await run;
  co_return std::move(*result);
}

}  // namespace sluice::connect
