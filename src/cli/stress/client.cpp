#include <fmt/core.h>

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
  bool begin_jobs() override {
    if (!calm_since_ && assignment().board.winding_down) calm_since_ = Clock::now();
    while (wants_job()) {
      if (open_jobs() == settings_.depth || Clock::now() < resume_at_) return true;
      begin_job();
    }
    return false;
  }

  // Once the faults have stopped, a full round of new jobs must succeed.
  [[nodiscard]] bool wants_job() const {
    if (!calm_since_) {
      return !settings_.count || begun_ / settings_.workloads.size() < *settings_.count;
    }
    if (settings_.faults) return done_since_calm_ < settings_.depth;
    return begun_ == 0;
  }

  void begin_job() {
    const std::size_t phase =
        settings_.count ? begun_ / *settings_.count : assignment().board.phase.load();
    const std::uint64_t number = (begun_++ * settings_.threads) + thread_;
    const Job job =
        draw_job(settings_, settings_.workloads.at(phase), derive_key(assignment().key, number),
                 static_cast<std::size_t>(request_limit_));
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

  std::uint64_t begun_ = 0;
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
