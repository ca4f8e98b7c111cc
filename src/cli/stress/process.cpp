#include "cli/stress/process.hpp"

#include <fmt/format.h>
#include <sluice.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "cli/failure.hpp"
#include "cli/stress/link_faults.hpp"

namespace sluice::cli::stress {
namespace {

constexpr Duration kPublishInterval = std::chrono::milliseconds{20};
constexpr Duration kOrderInterval = std::chrono::milliseconds{5};

// Keeps the highest value seen, which for a level such as pinned_bytes is the one of interest.
void publish_counters(Slot& slot) {
  std::array<sluice_counter, kMostCounters> counters{};
  const std::size_t count =
      std::min(sluice_counters(counters.data(), kMostCounters), kMostCounters);
  for (std::size_t i = 0; i < count; ++i) {
    slot.counters.at(i) = std::max(slot.counters.at(i).load(), counters.at(i).value);
  }
}

// Does not unwind: buffers must not be freed under operations that are still open.
[[noreturn]] void die(const Assignment& assignment, const std::exception& error) {
  static std::mutex first_thread;
  first_thread.lock();
  Slot& slot = assignment.slot;
  fmt::format("{}: {}", assignment.name, error.what())
      .copy(slot.complaint.data(), slot.complaint.size() - 1);
  slot.complaint_rank = ++assignment.board.complaints;
  _exit(kExitFailure);
}

void work(const Assignment& assignment, Worker& worker, bool publishes) {
  try {
    Clock::time_point next_publication;
    while (!assignment.slot.leave_now && worker.step()) {
      if (!publishes || Clock::now() < next_publication) continue;
      publish_counters(assignment.slot);
      next_publication = Clock::now() + kPublishInterval;
    }
  } catch (const std::exception& error) {
    die(assignment, error);
  }
}

// On a thread of its own, so that a fault can strike in the middle of a call.
void suffer_link_faults(const std::stop_token& stop, Slot& slot) {
  for (; !stop.stop_requested(); std::this_thread::sleep_for(kOrderInterval)) {
    if (slot.break_now) {
      break_queue_pairs();
      slot.break_now = false;
    } else if (const Duration length = slot.outage; length > Duration{}) {
      sit_out_outage(length);
      slot.outage = Duration{};
    }
  }
}

void run_workers(const Assignment& assignment) {
  std::optional<Session> session{std::in_place, assignment.role, assignment.address};
  std::vector<std::unique_ptr<Worker>> workers;
  workers.reserve(assignment.settings.threads);
  for (unsigned thread = 0; thread < assignment.settings.threads; ++thread) {
    workers.push_back(assignment.role == Role::server ? make_server(assignment, *session)
                                                      : make_client(assignment, *session, thread));
  }
  assignment.slot.ready = true;

  std::jthread striker;
  if (assignment.settings.faults) {
    striker = std::jthread{suffer_link_faults, std::ref(assignment.slot)};
  }
  std::vector<std::jthread> threads;
  for (std::size_t i = 1; i < workers.size(); ++i) {
    threads.emplace_back(work, std::cref(assignment), std::ref(*workers[i]), false);
  }
  work(assignment, *workers[0], true);
  threads.clear();
  publish_counters(assignment.slot);

  // As a server that is shut down under load: finalize, with operations open and their buffers
  // still allocated.
  if (assignment.slot.leave_now) {
    session.reset();
    _exit(kExitSuccess);
  }
}

}  // namespace

int run_process(const Assignment& assignment) {
  // These are for the supervisor, which winds the run down.
  std::signal(SIGINT, SIG_IGN);
  std::signal(SIGTERM, SIG_IGN);
  try {
    if (assignment.role == Role::server) take_server_profile(assignment.settings.fabric);
    run_workers(assignment);
  } catch (const std::exception& error) {
    die(assignment, error);
  }
  return kExitSuccess;
}

}  // namespace sluice::cli::stress
