#pragma once

#include <cstddef>
#include <functional>
#include <thread>
#include <vector>

#include "base/immovable.hpp"
#include "progress/futex.hpp"

namespace sluice::progress {

// Threads that are started when they are first called for, and sleep in between. Nothing may depend
// on one coming. All but dismiss() need the mutex.
class Crew : Immovable {
 public:
  // `work` is called with the mutex, and may let go of it meanwhile.
  Crew(FairMutex& mutex, std::size_t most, std::function<void()> work);
  ~Crew() { dismiss(); }

  // Sets one more to work, unless one is on its way already.
  void call() noexcept;
  void dismiss() noexcept;
  void after_fork_in_child();

 private:
  void serve();

  FairMutex& mutex_;
  std::size_t most_;  // 0 once it is dismissed.
  std::function<void()> work_;
  std::vector<std::thread> threads_;
  std::size_t at_work_ = 0;
  bool called_ = false;
  Condition wanted_;
};

}  // namespace sluice::progress
