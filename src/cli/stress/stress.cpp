#include "cli/stress/stress.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <iterator>

#include "base/options.hpp"
#include "cli/environment.hpp"
#include "cli/failure.hpp"
#include "cli/json.hpp"
#include "cli/stress/report.hpp"
#include "cli/stress/supervisor.hpp"

namespace sluice::cli::stress {
namespace {

// Defaults give way to the environment, as that gives way to flags.
void apply_defaults(Settings& settings) {
  FabricSettings& fabric = settings.fabric;
  if (!fabric.send_queue && !kMethodOptions.get("send_window") && !kSoftOptions.get("send_queue")) {
    fabric.send_queue = kDefaultSendQueue;
  }
  if (fabric.profile.empty() && !kSoftOptions.get("profile")) {
    fabric.profile = fabric.server_profile.empty() ? kDefaultProfile : "mlx5";
  }
  if (!kSoftDefaults.get("strict_fields")) kSoftDefaults.set("strict_fields", "1");
  // Each fault would bring a screenful of warnings.
  if (settings.faults && !kMethodOptions.get("log")) kMethodOptions.set("log", "error");
  if (!settings.duration && !settings.count && fabric.listen.empty()) {
    settings.duration = kDefaultDuration;
  }
}

void plan_faults(Settings& settings, const Fabric& fabric) {
  using enum FaultKind;
  std::vector<FaultKind>& kinds = settings.fault_kinds;
  if (kinds.empty()) {
    kinds = {kill, stop, restart, cancel, breakage};
    if (fabric.soft) kinds.push_back(outage);
  } else if (!fabric.soft && std::ranges::count(kinds, outage) > 0) {
    throw UsageError("only the soft adapter has outages on demand; add --soft");
  }
  const auto parsed = parse_options("", kMethodOptions.text());
  if (!parsed) throw Failure(parsed.error().message);
  settings.longest_outage = parsed->options.peer_timeout / 2;
  if (parsed->options.stock_dialect) return;
  std::ranges::copy_if(kinds, std::back_inserter(settings.harmless_kinds),
                       [](FaultKind kind) { return kind == breakage || kind == outage; });
}

}  // namespace

int run(Settings settings) {
  if (settings.faults && 2 * settings.fault_interval > settings.stall_timeout) {
    throw UsageError("--stall-timeout must be at least twice --fault-interval");
  }
  choose_adapter(settings.fabric);
  apply_defaults(settings);
  const Fabric fabric = prepare_fabric(settings.fabric);
  if (settings.faults) plan_faults(settings, fabric);

  Result result;
  if (settings.json) {
    result = supervise(settings, fabric, [](const Progress&) {});
    fmt::print("{}\n", to_json(settings, fabric, result));
  } else {
    print_plan(settings, fabric);
    result = supervise(settings, fabric, ProgressPrinter{});
    print_result(settings, result);
  }
  if (!result.error) return kExitSuccess;
  std::fflush(stdout);
  fmt::print(stderr, "\nFAILED: {}\n", *result.error);
  return kExitFailure;
}

}  // namespace sluice::cli::stress
