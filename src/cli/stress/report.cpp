#include "cli/stress/report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

#include "cli/output.hpp"

namespace sluice::cli::stress {
namespace {

using namespace std::chrono_literals;

std::string format_rate(double bytes_per_second) {
  return format_bytes(static_cast<std::uint64_t>(bytes_per_second)) + "/s";
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string describe_workload(const Settings& settings, Workload workload) {
  if (workload == Workload::request) return "requests and replies";
  if (workload == Workload::mixed) return "a mix of sizes and shapes";
  return fmt::format("{}s of {} {} {}", name_of(workload), format_bytes(settings.flow_bytes),
                     workload == Workload::read ? "into" : "from",
                     counted(settings.pieces, "piece"));
}

void print_jobs(const Result& result) {
  if (result.jobs.empty()) return;
  constexpr std::string_view kRow = "  {:<9}{:>11}{:>11}{:>11}{:>11}{:>11}{:>11}\n";
  fmt::print("\n");
  fmt::print(kRow, "jobs", "done", "bytes", "median", "90%", "99%", "longest");
  for (const JobFigures& jobs : result.jobs) {
    fmt::print(kRow, name_of(jobs.kind), format_count(jobs.count), format_bytes(jobs.bytes),
               format_duration(jobs.median), format_duration(jobs.p90), format_duration(jobs.p99),
               format_duration(jobs.longest));
  }
}

void print_sides(const Settings& settings, const Result& result) {
  const auto row = [&](std::string_view label, const std::function<std::string(const Side&)>& of) {
    fmt::print("  {:<31}", label);
    for (const Side& side : result.sides) fmt::print("{:>13}", of(side));
    fmt::print("\n");
  };
  const auto count = [&](std::string_view label, std::uint64_t Side::* field) {
    row(label, [field](const Side& side) { return format_count(side.*field); });
  };
  const auto counter = [&](std::string_view label, std::string_view name) {
    row(label, [name](const Side& side) { return format_count(side.counter(name)); });
  };
  const bool any_unfinished = std::ranges::any_of(
      result.sides, [](const Side& side) { return side.cancelled + side.abandoned > 0; });

  fmt::print("\n");
  row("", [](const Side& side) { return std::string{side.name}; });
  count("operations posted", &Side::posted);
  count("  succeeded", &Side::succeeded);
  count("  failed", &Side::failed);
  if (settings.faults || any_unfinished) {
    count("  cancelled", &Side::cancelled);
    count("  ended with their process", &Side::abandoned);
  }
  counter("work requests", "work_requests");
  counter("deferred posts", "deferred_posts");
  counter("peak window", "peak_window");
  counter("refusals by the adapter", "refusals");
  row("peak memory of a process",
      [](const Side& side) { return format_bytes(side.peak_resident_bytes); });
  row("  pinned", [](const Side& side) { return format_bytes(side.counter("pinned_bytes")); });
  if (!settings.faults) return;

  for (std::size_t i = 0; i < kFaultNames.size(); ++i) {
    row(fmt::format("{} faults", kFaultNames.at(i)),
        [i](const Side& side) { return format_count(side.faults.at(i)); });
  }
  count("jobs given up", &Side::jobs_failed);
  counter("link failures", "link_failures");
  counter("reconnects", "reconnects");
  counter("resumes", "resumes");
  counter("messages sent again", "replayed_messages");
}

}  // namespace

void print_plan(const Settings& settings, const Fabric& fabric) {
  if (!fabric.runs_clients) {
    fmt::print("Serving at {}", describe(fabric));
  } else {
    fmt::print("{} against {} at {}", counted(settings.clients, "client"),
               fabric.runs_server ? "a server" : "the server", describe(fabric));
    std::vector<std::string> workloads;
    workloads.reserve(settings.workloads.size());
    for (const Workload workload : settings.workloads) {
      workloads.push_back(describe_workload(settings, workload));
    }
    fmt::print("Each {} keeps {} open (seed {}):\n  {}\n",
               settings.threads == 1 ? "client"
                                     : fmt::format("of a client's {} threads", settings.threads),
               counted(settings.depth, "job"), settings.seed, fmt::join(workloads, ",\n  then "));
  }
  if (settings.faults)
    fmt::print("A fault strikes every {}.\n", format_duration(settings.fault_interval));
  fmt::print("\n");
  flush_output();
}

void ProgressPrinter::operator()(const Progress& progress) {
  if (progress.elapsed < due_) return;
  const double rate = static_cast<double>(progress.bytes - last_bytes_) /
                      to_seconds(progress.elapsed - last_elapsed_);
  fmt::print("  {:>5.0f} s  {:<10}{:>10} checked{:>13}{:>12} jobs{}\n",
             to_seconds(progress.elapsed), progress.activity, format_bytes(progress.bytes),
             format_rate(rate), format_count(progress.jobs_done),
             progress.jobs_failed > 0
                 ? fmt::format(", {} given up", format_count(progress.jobs_failed))
                 : "");
  flush_output();
  last_elapsed_ = progress.elapsed;
  last_bytes_ = progress.bytes;
  while (due_ <= progress.elapsed) due_ += due_ < 10s ? 1s : 10s;
}

void print_result(const Settings& settings, const Result& result) {
  print_jobs(result);
  if (result.sides.back().posted > 0) print_sides(settings, result);
  if (result.fairness && !settings.faults) {
    fmt::print("  {:<31}{:>{}.2f}\n", "slowest client over fastest", *result.fairness,
               13 * result.sides.size());
  }
  if (result.error) return;

  fmt::print("\nPASSED{}: {} in {} ({}), every byte checked, ",
             result.interrupted && settings.fabric.listen.empty() ? " until interrupted" : "",
             format_bytes(result.bytes), format_duration(result.elapsed),
             format_rate(result.bytes_per_second()));
  const bool errors = std::ranges::any_of(
      result.sides, [](const Side& side) { return side.succeeded != side.posted; });
  fmt::print("{}.\n", errors ? "every operation accounted for" : "no errors");
}

}  // namespace sluice::cli::stress
