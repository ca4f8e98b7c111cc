#include "cli/stat/stat.hpp"

#include <unistd.h>

#include <cstdio>
#include <thread>

#include "cli/failure.hpp"
#include "cli/output.hpp"
#include "cli/stat/formats.hpp"

namespace sluice::cli::stat {
namespace {

constexpr std::size_t kRowsOnAPage = 5;
constexpr std::string_view kClearScreen = "\033[H\033[2J";

Listing listing_for(const Settings& settings) {
  const std::size_t usual = settings.json || settings.prometheus ? SIZE_MAX : kRowsOnAPage;
  Listing listing{settings.peers.value_or(usual), settings.hosts.value_or(usual)};
  if (!settings.sort.empty()) {
    listing.peer_order = listing.host_order =
        settings.sort == "bytes" ? Order::bytes : Order::requests;
  }
  return listing;
}

std::string render(const Settings& settings, const std::vector<Period>& periods,
                   const std::vector<Unreadable>& unreadable) {
  if (settings.json) return to_json(periods, unreadable, listing_for(settings));
  if (settings.prometheus) return to_prometheus(periods, unreadable, listing_for(settings));

  std::string screen{settings.watch && isatty(STDOUT_FILENO) != 0 ? kClearScreen : ""};
  if (periods.empty() && unreadable.empty()) return screen + "No process runs Sluice.\n";
  if (settings.pids.empty() && periods.size() > 1) return screen + to_overview(periods);
  for (const Period& period : periods) {
    if (&period != &periods.front()) screen += '\n';
    screen += to_page(period, listing_for(settings));
  }
  return screen;
}

}  // namespace

int run(const Settings& settings) {
  // Prometheus works out its own rates.
  const bool takes_two = !settings.prometheus && !settings.since_start;
  Survey latest = takes_two ? survey(settings.pids) : Survey{};

  for (std::uint64_t left = settings.watch ? settings.count.value_or(UINT64_MAX) : 1; left > 0;
       --left) {
    if (takes_two) std::this_thread::sleep_for(settings.interval);
    const Survey earlier = std::exchange(latest, survey(settings.pids));
    std::vector<Period> periods;
    for (const Sample& sample : latest.samples) periods.emplace_back(earlier.samples, sample);
    std::fputs(render(settings, periods, latest.unreadable).c_str(), stdout);
    flush_output();
    for (const Unreadable& process : latest.unreadable) {
      std::fputs(text("sluice: process {}: {}\n", process.pid, process.why).c_str(), stderr);
    }
    if (!settings.pids.empty() && !latest.unreadable.empty()) return kExitFailure;
  }
  // To a collector, an idle host is no error.
  return latest.samples.empty() && !settings.json && !settings.prometheus ? kExitFailure
                                                                          : kExitSuccess;
}

}  // namespace sluice::cli::stat
