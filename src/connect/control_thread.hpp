#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <thread>

#include "connect/connection_manager.hpp"
#include "connect/local_service.hpp"
#include "progress/attendance.hpp"

namespace sluice::connect {

// An engine's one thread of its own. It makes connections, runs the deadlines, reads the devices'
// events, and moves data while the application stays away.
class ControlThread : Immovable {
 public:
  // Everything but stop() needs the engine's lock.
  static Result<std::unique_ptr<ControlThread>> create(
      progress::SharedEngine& shared, ConnectionManager::MakeTransport& make_transport);
  ControlThread(progress::SharedEngine& shared, std::unique_ptr<Loop> loop);
  ~ControlThread() = default;

  [[nodiscard]] Loop& loop() { return *loop_; }
  [[nodiscard]] ConnectionManager& manager() { return manager_; }

  // For `sluice stat` and `sluice set`. Closing frees their names for the next initialize.
  Status open_services(std::string_view scheme);
  void close_services();

  Status start();
  // OrangeFS's libofs takes over read, write and fcntl, and holds all other threads in them until
  // its constructor has talked to the servers. So the thread begins with such a call, without the
  // lock, and until it is through, callers do its work. Returns whether they still must.
  bool cover_if_held_up();
  void stop();
  // After this it can only be destroyed.
  void after_fork_in_child();

 private:
  enum class Phase : std::uint8_t { held_up, running, dismissed };

  void run() noexcept;
  void take_turn(Instant latest_waking) noexcept;
  void check_attendance();
  [[nodiscard]] Instant now() { return shared_.engine().runtime().timers.now(); }

  progress::SharedEngine& shared_;
  std::unique_ptr<Loop> loop_;
  ConnectionManager manager_;
  LocalService status_;
  LocalService changes_;
  Watch device_events_;
  Watch completions_;
  // No engine timer: those poll first, which would take the application's work from it.
  progress::Attendance attendance_;
  std::uint64_t activity_seen_ = 0;
  bool stopping_ = false;
  bool covered_ = false;  // A caller is inside the loop.
  std::shared_ptr<std::atomic<Phase>> phase_ = std::make_shared<std::atomic<Phase>>(Phase::held_up);
  std::thread thread_;
};

}  // namespace sluice::connect
