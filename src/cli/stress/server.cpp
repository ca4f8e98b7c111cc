#include <array>
#include <span>

#include "cli/failure.hpp"
#include "cli/stress/worker.hpp"

namespace sluice::cli::stress {
namespace {

// Does whatever job each request describes.
class Server final : public Worker {
 public:
  using Worker::Worker;

 private:
  bool begin_jobs() override {
    if (assignment().board.closing) return false;
    constexpr int kBatch = 16;
    std::array<BMI_unexpected_info, kBatch> requests{};
    int count = 0;
    check_bmi(BMI_testunexpected(kBatch, &count, requests.data(), 0), "BMI_testunexpected");
    for (const auto& request : std::span{requests}.first(static_cast<std::size_t>(count))) {
      serve(request);
    }
    return true;
  }

  void serve(const BMI_unexpected_info& request) {
    check_bmi(request.error_code, "an unexpected message");
    auto client = std::make_unique<AcceptedAddress>(request.addr);
    const Job job = Job::from_request(
        {static_cast<const std::byte*>(request.buffer), static_cast<std::size_t>(request.size)});
    check_bmi(BMI_unexpected_free(request.addr, request.buffer), "BMI_unexpected_free");
    assignment().slot.bytes += job.request_bytes;
    begin(job, request.addr, request.tag, std::move(client));
  }
};

}  // namespace

std::unique_ptr<Worker> make_server(const Assignment& assignment, const Session& session) {
  return std::make_unique<Server>(assignment, session);
}

}  // namespace sluice::cli::stress
