// A private libev loop, and watching descriptors on it.
#pragma once

#include <ev.h>

#include <coroutine>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "base/descriptor.hpp"
#include "progress/shared_engine.hpp"

namespace sluice::connect {

// Its callbacks run under the engine's lock, and libev's own work does not. All calls but create()
// need that lock. Once it runs, only the thread that runs it may touch a watch.
class Loop : Immovable {
 public:
  using Owned = std::unique_ptr<struct ev_loop, void (*)(struct ev_loop*)>;

  static Result<std::unique_ptr<Loop>> create(progress::SharedEngine& shared);
  Loop(Owned loop, Bell bell, progress::SharedEngine& shared);
  ~Loop();

  [[nodiscard]] struct ev_loop* handle() const { return loop_.get(); }

  // Held while running it.
  [[nodiscard]] std::unique_lock<progress::FairMutex> take_charge();
  // Sleeps until a descriptor is ready, an engine timer is due or it is woken; then acts on that.
  void run_once(Instant latest_waking);
  void wake();
  // A crowd of callers must not keep the lock from the data path for longer than one step.
  void end_step() noexcept { shared_.let_others_in(); }
  // For a step's system calls, which take far longer than a message. Meanwhile its call can be
  // ended, but not destroyed. Not for use inside a call from the engine.
  [[nodiscard]] progress::Unlocked unlocked() { return progress::Unlocked{shared_}; }
  // The same, for the engine's own code.
  [[nodiscard]] Timers::Aside aside();
  // For threads that do not have the lock.
  [[nodiscard]] const std::shared_ptr<const Bell>& bell() const { return bell_; }

 private:
  friend class Watch;

  Owned loop_;
  // Not ev_async, which aborts the process if it finds no free descriptor.
  std::shared_ptr<const Bell> bell_;
  progress::SharedEngine& shared_;
  ev_io bell_watcher_{};
  ev_timer alarm_{};
  std::optional<Instant> asleep_until_;
};

enum class Interest : std::uint8_t { read = EV_READ, write = EV_WRITE };

// Calls its action whenever the descriptor is ready. The action may destroy it.
class Watch : Immovable {
 public:
  Watch(Loop& loop, int descriptor, Interest interest, std::function<void()> action);
  ~Watch() { stop(); }

  void start();
  void stop();

 private:
  Loop& loop_;
  ev_io watcher_{};
  std::function<void()> action_;
};

// co_await it to wait for a descriptor.
class Readiness : public std::suspend_always {
 public:
  Readiness(Loop& loop, int descriptor, Interest interest)
      : watch_{loop, descriptor, interest, [this] { waiter_.resume(); }} {}

  void await_suspend(std::coroutine_handle<> waiter) {
    waiter_ = waiter;
    watch_.start();
  }
  void await_resume() { watch_.stop(); }

 private:
  std::coroutine_handle<> waiter_;
  Watch watch_;
};

}  // namespace sluice::connect
