#include "cli/perf/perf.hpp"

#include <fmt/format.h>
#include <sluice.h>
#include <unistd.h>

#include <array>
#include <functional>
#include <memory>

#include "cli/child.hpp"
#include "cli/failure.hpp"
#include "cli/json.hpp"
#include "cli/output.hpp"
#include "cli/perf/table.hpp"

namespace sluice::cli::perf {
namespace {

Counts read_counts() {
  Counts counts{};
  for (std::size_t i = 0; i < counts.size(); ++i) {
    sluice_counter_value(kCountNames.at(i), &counts.at(i));
  }
  return counts;
}

std::vector<std::uint64_t> geometric(std::uint64_t first, std::uint64_t last, std::uint64_t ratio) {
  std::vector<std::uint64_t> sizes;
  for (std::uint64_t size = first; size <= last; size *= ratio) sizes.push_back(size);
  return sizes;
}

std::vector<std::uint64_t> sizes_for(Case which, const Settings& settings) {
  if (settings.all_sizes) return geometric(2, 8 * kMiB, 2);
  if (!settings.sizes.empty()) return settings.sizes;
  if (which == Case::latency) return geometric(8, 256 * kKiB, 8);
  if (which == Case::rate) return geometric(8, 4 * kKiB, 8);
  if (which == Case::bandwidth) return geometric(4 * kKiB, kMiB, 4);
  return {256 * kKiB};
}

Trial trial_for(Case which, std::uint64_t size, const Settings& settings) {
  Trial trial = standard_trial(which, size);
  if (settings.depth && which != Case::latency) {
    trial.send_depth = *settings.depth;
    if (which != Case::read) trial.receive_depth = *settings.depth;
  }
  if (!settings.memory.empty()) {
    trial.send_memory = trial.receive_memory =
        settings.memory == "bmi" ? BMI_PRE_ALLOC : BMI_EXT_ALLOC;
  }
  trial.pieces = settings.pieces.value_or(trial.pieces);
  trial.iterations = settings.iterations.value_or(0);
  return trial;
}

int idle_ms(const Settings& settings) { return settings.wait ? 10 : 0; }

void run_server(const Settings& settings, const Fabric& fabric,
                const std::function<void()>& on_listening) {
  const Session session{Role::server, fabric.address};
  on_listening();
  serve(session, read_counts, idle_ms(settings));
}

// Returns once the server is listening.
std::unique_ptr<Child> start_server(const Settings& settings, const Fabric& fabric) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) throw_errno("cannot make a pipe");
  char token = 0;
  auto server = std::make_unique<Child>([&] {
    take_server_profile(settings.fabric);
    run_server(settings, fabric, [&] {
      if (write(ends[1], &token, 1) != 1) throw_errno("cannot reach the client");
    });
    return kExitSuccess;
  });
  close(ends[1]);
  const bool listening = TEMP_FAILURE_RETRY(read(ends[0], &token, 1)) == 1;
  close(ends[0]);
  if (!listening) throw Failure("the server " + server->wait().describe());
  return server;
}

std::vector<Measurement> run_client(const Settings& settings, const Fabric& fabric) {
  const Session session{Role::client, fabric.address};
  Client client{session, read_counts, idle_ms(settings)};
  std::vector<Measurement> measurements;
  for (const Case which : settings.cases) {
    if (!settings.json) print_heading(trial_for(which, 0, settings));
    for (const std::uint64_t size : sizes_for(which, settings)) {
      const Trial trial = trial_for(which, size, settings);
      measurements.push_back(settings.iterations ? client.measure(trial)
                                                 : client.measure_for(trial, settings.time));
      if (!settings.json) print_row(measurements.back());
    }
  }
  client.dismiss_server();
  return measurements;
}

}  // namespace

int run(const Settings& settings) {
  choose_adapter(settings.fabric);
  const Fabric fabric = prepare_fabric(settings.fabric);
  if (!fabric.runs_clients) {
    run_server(settings, fabric, [&] {
      fmt::print("Serving one client at {}", describe(fabric));
      flush_output();
    });
    return kExitSuccess;
  }

  const std::unique_ptr<Child> server =
      fabric.runs_server ? start_server(settings, fabric) : nullptr;
  if (!settings.json) fmt::print("Measuring {}", describe(fabric));
  flush_output();  // In a pipe, errors would overtake it.
  const std::vector<Measurement> measurements = run_client(settings, fabric);
  if (server && !server->wait().clean()) throw Failure("the server " + server->wait().describe());
  if (settings.json) fmt::print("{}\n", to_json(fabric, measurements));
  return kExitSuccess;
}

}  // namespace sluice::cli::perf
