#include "connect/control_thread.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <mutex>
#include <utility>

#include "connect/live_change.hpp"
#include "connect/snapshot.hpp"
#include "progress/thread.hpp"

namespace sluice::connect {

Result<std::unique_ptr<ControlThread>> ControlThread::create(
    progress::SharedEngine& shared, ConnectionManager::MakeTransport& make_transport) {
  auto loop = Loop::create(shared);
  if (!loop) return forward_failure(loop);
  auto control = std::make_unique<ControlThread>(shared, std::move(*loop));
  return control->manager_.open(make_transport).map([&] { return std::move(control); });
}

ControlThread::ControlThread(progress::SharedEngine& shared, std::unique_ptr<Loop> loop)
    : shared_{shared},
      loop_{std::move(loop)},
      manager_{*loop_, shared.engine()},
      status_{*loop_, shared.engine().runtime().timers},
      changes_{*loop_, shared.engine().runtime().timers},
      device_events_{*loop_, shared.engine().adapters().event_descriptor(), Interest::read,
                     [this] { shared_.engine().take_device_events(); }},
      completions_{*loop_, shared.engine().adapters().completion_descriptor(), Interest::read,
                   [this] { check_attendance(); }},
      attendance_{now()} {
  device_events_.start();
}

Status ControlThread::open_services(std::string_view scheme) {
  const auto tell = [this, name = std::string{scheme}, opened = now()](Socket& caller, ucred) {
    shared_.engine().adapters().refresh_ports(loop_->aside());
    return caller.write_slowly(take_snapshot(shared_.engine(), name, now() - opened));
  };
  const auto change = [this](Socket& caller, ucred who) {
    return serve_change(manager_, caller, who);
  };
  return status_.open({getpid(), scheme, Service::status}, tell).and_then([&] {
    return changes_.open({getpid(), scheme, Service::changes}, change);
  });
}

void ControlThread::close_services() {
  status_.close();
  changes_.close();
}

Status ControlThread::start() {
  const auto body = [this, phase = phase_] {
    fcntl(-1, F_GETFD);
    if (phase->exchange(Phase::running) != Phase::dismissed) run();
  };
  return progress::start_thread("sluice-control", body).map([&](std::thread started) {
    thread_ = std::move(started);
  });
}

bool ControlThread::cover_if_held_up() {
  if (*phase_ != Phase::held_up) return false;
  if (!std::exchange(covered_, true)) {
    const auto in_charge = loop_->take_charge();
    take_turn({});
    covered_ = false;
  }
  return true;
}

void ControlThread::stop() {
  if (phase_->exchange(Phase::dismissed) == Phase::held_up) {
    thread_.detach();
    return;
  }
  {
    const std::scoped_lock lock{shared_};
    stopping_ = true;
    loop_->wake();
  }
  thread_.join();
}

void ControlThread::run() noexcept {
  const std::scoped_lock lock{shared_};
  while (covered_) {
    const auto outside = loop_->unlocked();
    std::this_thread::yield();
  }
  const auto in_charge = loop_->take_charge();
  while (!stopping_) take_turn(attendance_.due());
}

void ControlThread::take_turn(Instant latest_waking) noexcept try {
  manager_.run_pending();
  if (stopping_) return;  // That lets go of the lock now and then.
  loop_->run_once(latest_waking);
  if (now() >= attendance_.due()) check_attendance();
} catch (const std::exception& thrown) {
  shared_.engine().runtime().log.write(LogLevel::error, "the control thread: {}", thrown.what());
}

// While the application polls, completions must not wake this thread as well.
void ControlThread::check_attendance() {
  const std::uint64_t activity = shared_.engine().activity();
  const bool traffic = std::exchange(activity_seen_, activity) != activity;
  attendance_.on_checked({.polled = shared_.app_is_polling(), .traffic = traffic}, now());
  if (attendance_.watches()) {
    completions_.start();
    shared_.stand_in();
  } else {
    shared_.stand_down();
    completions_.stop();
  }
}

void ControlThread::after_fork_in_child() {
  std::construct_at(&thread_);  // It did not come along, so it cannot be joined.
  manager_.after_fork_in_child();
}

}  // namespace sluice::connect
