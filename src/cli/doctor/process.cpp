// Whether Sluice has taken over in a running process, and what has gone wrong there so far.
#include <algorithm>

#include "cli/doctor/checks.hpp"
#include "cli/stat/faults.hpp"
#include "cli/stat/period.hpp"
#include "cli/stat/processes.hpp"

namespace sluice::cli::doctor {

constexpr std::size_t kAmplePinLimit = 32 * sluice::kMiB;  // As in the alert rules.

void check_process(Report& report, pid_t pid) {
  const auto samples = stat::sample_process(pid);
  if (!samples) {
    const std::string& message = samples.error().message;
    const std::size_t remedy = std::min(message.find("; "), message.size());
    report.problem("process", text("process {}: {}", pid, message.substr(0, remedy)),
                   message.substr(std::min(remedy + 2, message.size())));
    return;
  }
  for (const stat::Sample& sample : *samples) {
    report.ok("process", text("{} ({}) runs Sluice {} for {}://, with {} peers and {} of {} pinned",
                              sample.program, pid, sample.release, sample.scheme,
                              sample.value("peers"), size_text(sample.value("pinned_bytes")),
                              size_text(sample.value("pinned_limit_bytes"))));
    for (const auto& [kind, evidence, advice] : stat::faults_of(sample)) {
      report.problem(kind, evidence, advice);
    }
    if (const std::uint64_t limit = sample.value("pinned_limit_bytes"); limit < kAmplePinLimit) {
      report.warning("lock limit", text("it may pin only {}", size_text(limit)),
                     stat::kRaiseLockLimit);
    }
    for (const char* counter : {"link_failures", "adapter_failures", "refused_peers"}) {
      if (sample.value(counter) == 0) continue;
      report.warning("process", text("{} is {}", counter, sample.value(counter)),
                     "its log gives the causes");
    }
    for (const auto& [budget, evidence, advice] : stat::Period{{}, sample}.obstacles()) {
      report.warning("process", text("{}: {}", budget, evidence), advice);
    }
  }
}

}  // namespace sluice::cli::doctor
