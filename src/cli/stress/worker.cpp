#include "cli/stress/worker.hpp"

#include <fmt/format.h>

#include <utility>

#include "cli/failure.hpp"

namespace sluice::cli::stress {
namespace {

constexpr int kIdleMs = 10;  // as OrangeFS
constexpr Duration kStallCheckInterval = std::chrono::milliseconds{100};

}  // namespace

// As in OrangeFS, a server's buffers come from BMI, and a client's belong to the application.
Worker::Worker(const Assignment& assignment, const Session& session)
    : assignment_(assignment),
      desk_{assignment.role, assignment.slot, Ledger{assignment.role, assignment.slot},
            Quarantine{session, assignment.role == Role::server ? BMI_PRE_ALLOC : BMI_EXT_ALLOC}} {}

bool Worker::step() {
  const bool more_to_come = begin_jobs();
  const bool done = !more_to_come && jobs_.empty();
  cancel_as_ordered();

  // Even when done: a last look may turn up a report too many.
  desk_.ledger.poll(kIdleMs);
  while (auto operation = desk_.ledger.take_reported()) {
    Conversation& conversation = *operation->owner;
    conversation.on_report(std::move(*operation));
    if (conversation.finished()) end(conversation);
    ++desk_.slot.heartbeat;
  }
  look_for_stalls();
  if (done) desk_.quarantine.clear();
  return !done;
}

void Worker::begin(const Job& job, BMI_addr_t peer, bmi_msg_tag_t tag,
                   std::unique_ptr<AcceptedAddress> reference) {
  auto conversation = std::make_unique<Conversation>(desk_, job, peer, tag);
  const Conversation* const key = conversation.get();
  jobs_.emplace(key, OpenJob{std::move(reference), std::move(conversation)});
}

void Worker::end(const Conversation& conversation) {
  ++(conversation.given_up() ? desk_.slot.jobs_failed : desk_.slot.jobs_done);
  if (!conversation.given_up() && assignment_.times_jobs) {
    const Job& job = conversation.job();
    Board::Jobs& tally = assignment_.board.jobs.at(static_cast<std::size_t>(job.kind));
    tally.latency.record(Clock::now() - conversation.started());
    tally.bytes += job.payload_bytes();
  }
  on_job_end(conversation);
  jobs_.erase(&conversation);
}

void Worker::cancel_as_ordered() {
  std::atomic<int>& orders = desk_.slot.jobs_to_cancel;
  for (auto& [key, job] : jobs_) {
    if (orders <= 0 || assignment_.board.winding_down) return;
    if (job.conversation->cancel()) --orders;
  }
}

void Worker::look_for_stalls() {
  const Clock::time_point now = Clock::now();
  if (now < next_stall_check_) return;
  next_stall_check_ = now + kStallCheckInterval;
  ++desk_.slot.heartbeat;

  for (const auto& [key, job] : jobs_) {
    const Duration silence = now - job.conversation->last_progress();
    if (silence > assignment_.settings.stall_timeout) {
      throw Failure(fmt::format("stall: no report for {} on{}", format_duration(silence),
                                job.conversation->describe_open()));
    }
  }
}

}  // namespace sluice::cli::stress
