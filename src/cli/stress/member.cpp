#include "cli/stress/member.hpp"

#include <fmt/format.h>
#include <sluice.h>

#include <algorithm>
#include <csignal>

#include "cli/failure.hpp"
#include "cli/stress/process.hpp"

namespace sluice::cli::stress {
namespace {

void collect_counters(Slot& slot, Side& side) {
  std::array<sluice_counter, kMostCounters> known{};
  side.counters.resize(std::min(sluice_counters(known.data(), kMostCounters), kMostCounters));
  for (std::size_t i = 0; i < side.counters.size(); ++i) {
    const std::uint64_t before = side.counters[i].value;
    const std::uint64_t value = slot.counters.at(i).exchange(0);
    side.counters[i] = {known.at(i).name, known.at(i).kind == SLUICE_TOTAL
                                              ? before + value
                                              : std::max(before, value)};
  }
}

}  // namespace

void Member::tend(Clock::time_point now) {
  if (crash_) throw Failure(*crash_);
  switch (state_) {
    case State::absent:
    case State::killed:
      if (now >= back_at_) start(now);
      break;
    case State::stopped:
      if (now < back_at_) break;
      child_->signal(SIGCONT);
      state_ = State::running;
      heartbeat_at_ = now;
      break;
    case State::running:
    case State::leaving:
      watch(now);
      break;
    case State::finished:
      break;
  }
}

void Member::start(Clock::time_point now) {
  assignment_.key = derive_key(assignment_.key, 0);
  slot().ready = false;
  slot().leave_now = false;
  child_ = std::make_unique<Child>([this] { return run_process(assignment_); });
  state_ = State::running;
  heartbeat_at_ = now;
}

void Member::watch(Clock::time_point now) {
  if (const auto ending = child_->poll()) {
    bury(*ending);
    state_ = state_ == State::leaving ? State::absent : State::finished;
    if (crash_) throw Failure(*crash_);
    return;
  }

  if (const std::uint64_t heartbeat = slot().heartbeat; heartbeat != heartbeat_) {
    heartbeat_ = heartbeat;
    heartbeat_at_ = now;
  } else if (now - heartbeat_at_ > assignment_.settings.stall_timeout) {
    throw Failure(fmt::format("{}: stall: stuck in one call for {}", assignment_.name,
                              format_duration(now - heartbeat_at_)));
  }
}

void Member::suffer(FaultKind fault, Clock::time_point now, Duration length) {
  ++side_.faults.at(static_cast<std::size_t>(fault));
  back_at_ = now + length;
  switch (fault) {
    case FaultKind::kill:
      kill();
      break;
    case FaultKind::stop:
      child_->signal(SIGSTOP);
      state_ = State::stopped;
      break;
    case FaultKind::restart:
      slot().leave_now = true;
      state_ = State::leaving;
      break;
    case FaultKind::cancel:
      slot().jobs_to_cancel = static_cast<int>(assignment_.settings.depth);
      break;
    case FaultKind::breakage:
      slot().break_now = true;
      break;
    case FaultKind::outage:
      slot().outage = std::min(length, assignment_.settings.longest_outage);
      break;
  }
}

void Member::kill() {
  state_ = State::killed;
  bury(child_->kill());
}

void Member::bury(const Child::Ending& ending) {
  const bool explained = slot().complaint_rank > 0 || (state_ == State::killed && ending.killed());
  if (!explained && !ending.clean()) {
    crash_ = fmt::format("{} {}", assignment_.name, ending.describe());
  } else if (!explained && !slot().leave_now && slot().open_operations() > 0) {
    crash_ = fmt::format("{} exited with {} operations unreported", assignment_.name,
                         slot().open_operations());
  }
  child_.reset();
  slot().abandoned += slot().open_operations();
  side_.peak_resident_bytes = std::max(side_.peak_resident_bytes, ending.peak_resident_bytes);
  collect_counters(slot(), side_);
}

void Member::dismiss() {
  if (child_) kill();
  state_ = State::finished;
  side_.posted += slot().posted;
  side_.succeeded += slot().succeeded;
  side_.failed += slot().failed;
  side_.cancelled += slot().cancelled;
  side_.abandoned += slot().abandoned;
  side_.bytes += slot().bytes;
  side_.jobs_done += slot().jobs_done;
  side_.jobs_failed += slot().jobs_failed;
}

}  // namespace sluice::cli::stress
