#include "progress/crew.hpp"

#include <fcntl.h>

#include <mutex>
#include <utility>

#include "base/assert.hpp"
#include "progress/thread.hpp"

namespace sluice::progress {

Crew::Crew(FairMutex& mutex, std::size_t most, std::function<void()> work)
    : mutex_{mutex}, most_{most}, work_{std::move(work)} {
  threads_.reserve(most);
}

void Crew::call() noexcept {
  if (called_ || at_work_ >= most_) return;
  if (at_work_ == threads_.size()) {
    auto started = attempt([this] { return start_thread("sluice-jobs", [this] { serve(); }); });
    if (!started) return;
    threads_.push_back(std::move(*started));
  }
  called_ = true;
  wanted_.notify_one();
}

void Crew::serve() {
  fcntl(-1, F_GETFD);  // If libofs holds up this thread's calls, it is not with the mutex.
  const std::scoped_lock lock{mutex_};
  while (most_ > 0) {
    if (std::exchange(called_, false)) {
      ++at_work_;
      work_();
      --at_work_;
    } else {
      wanted_.wait(mutex_, std::chrono::hours{1});
    }
  }
}

void Crew::dismiss() noexcept {
  {
    const std::scoped_lock lock{mutex_};
    most_ = 0;
    wanted_.notify_all();
  }
  for (std::thread& thread : std::exchange(threads_, {})) thread.join();
}

// They did not come along, so they cannot be joined.
void Crew::after_fork_in_child() {
  for (std::thread& thread : threads_) std::construct_at(&thread);
  threads_.clear();
  at_work_ = 0;
  called_ = false;
}

}  // namespace sluice::progress
