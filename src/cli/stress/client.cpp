#include <fmt/format.h>

#include <optional>

#include "cli/failure.hpp"
#include "cli/stress/worker.hpp"

namespace sluice::cli::stress {
namespace {

// Keeps a client from spinning while its server is down.
constexpr Duration kRetryDelay = std::chrono::milliseconds{20};

// Keeps `depth` jobs open until the run is over.
class Client final : public Worker {
 public:
  Client(const Assignment& assignment, const Session& session, unsigned thread)
      : Worker(assignment, session),
        settings_(assignment.settings),
        server_(session.server()),
        thread_(thread) {
    check_bmi(BMI_get_info(server_, BMI_GET_UNEXP_SIZE, &request_limit_), "BMI_get_info");
  }

 private:
  // After faults, jobs may go on failing until `depth` new ones have succeeded. Then every thread
  // lets its jobs end, and a last round of each workload has no excuse.
  enum class Stage : std::uint8_t { loading, recovering, draining, waiting, proving, done };

  bool begin_jobs() override {
    for (advance(); wants_job() && open_jobs() < settings_.depth && Clock::now() >= resume_at_;
         advance()) {
      begin_job();
    }
    return stage_ != Stage::done;
  }

  [[nodiscard]] bool wants_job() const {
    return stage_ == Stage::loading || stage_ == Stage::recovering || stage_ == Stage::proving;
  }

  void advance() {
    for (Stage next = next_stage(); next != stage_; next = next_stage()) {
      stage_ = next;
      if (stage_ == Stage::recovering) calm_since_ = Clock::now();
      if (stage_ == Stage::waiting) ++assignment().slot.threads_recovered;
      if (stage_ == Stage::proving) first_proof_ = begun_;
    }
  }

  [[nodiscard]] Stage next_stage() const {
    using enum Stage;
    const bool winding_down = assignment().board.winding_down;
    const auto has_begun = [&](std::uint64_t first, std::uint64_t of_each_workload) {
      return (begun_ - first) / settings_.workloads.size() >= of_each_workload;
    };
    switch (stage_) {
      case loading:
        if (winding_down && settings_.jobs_may_fail()) return recovering;
        if (winding_down && begun_ > 0) return done;
        return settings_.count && has_begun(0, *settings_.count) ? done : loading;
      case recovering:
        if (done_since_calm_ < settings_.depth) return recovering;
        // Another command's server may still be suffering faults of its own.
        return settings_.fabric.connect.empty() ? draining : done;
      case draining:
        return open_jobs() == 0 ? waiting : draining;
      case waiting:
        return assignment().slot.threads_recovered == settings_.threads ? proving : waiting;
      case proving:
        if (assignment().board.last_round_held) return proving;
        return has_begun(first_proof_, settings_.depth) ? done : proving;
      case done:
        break;
    }
    return done;
  }

  [[nodiscard]] std::size_t phase() const {
    if (stage_ == Stage::proving) {
      return (begun_ - first_proof_) / settings_.depth % settings_.workloads.size();
    }
    return settings_.count ? begun_ / *settings_.count : assignment().board.phase.load();
  }

  void begin_job() {
    const Workload workload = settings_.workloads.at(phase());
    const std::uint64_t number = (begun_++ * settings_.threads) + thread_;
    Job job = draw_job(settings_, workload, derive_key(assignment().key, number),
                       static_cast<std::size_t>(request_limit_));
    if (stage_ == Stage::proving) job.faults = false;
    begin(job, server_, static_cast<bmi_msg_tag_t>(2 * number));
  }

  void on_job_end(const Conversation& conversation) override {
    const Clock::time_point now = Clock::now();
    if (conversation.given_up()) resume_at_ = now + kRetryDelay;
    if (!calm_since_ || conversation.started() < *calm_since_) return;
    if (!conversation.given_up()) {
      ++done_since_calm_;
    } else if (now - *calm_since_ > settings_.stall_timeout) {
      throw Failure(fmt::format("no recovery: jobs still fail {} after the last fault",
                                format_duration(now - *calm_since_)));
    }
  }

  const Settings& settings_;
  BMI_addr_t server_;
  unsigned thread_;
  int request_limit_ = 0;

  Stage stage_ = Stage::loading;
  std::uint64_t begun_ = 0;
  std::uint64_t first_proof_ = 0;
  Clock::time_point resume_at_;
  std::optional<Clock::time_point> calm_since_;
  std::uint64_t done_since_calm_ = 0;
};

}  // namespace

std::unique_ptr<Worker> make_client(const Assignment& assignment, const Session& session,
                                    unsigned thread) {
  return std::make_unique<Client>(assignment, session, thread);
}

}  // namespace sluice::cli::stress
