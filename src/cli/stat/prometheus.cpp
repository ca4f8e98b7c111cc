#include <algorithm>
#include <map>

#include "cli/stat/faults.hpp"
#include "cli/stat/formats.hpp"
#include "cli/strings.hpp"

namespace sluice::cli::stat {
namespace {

// The text is printable, so these two are all that could end a label or a line.
std::string label(std::string_view name, std::string_view value) {
  return text("{}=\"{}\"", name, escaped(value, "\\\""));
}

std::string seconds_text(std::uint64_t ns) {
  constexpr std::uint64_t kBillion = 1'000'000'000;
  return text("{}.{:09}", ns / kBillion, ns % kBillion);
}

// A metric's samples must stand together, whichever process they come from.
class Exposition {
 public:
  // Names it as Prometheus likes: nanoseconds become seconds, and what only grows ends in _total.
  void add(const CounterSample& counter, std::string_view labels) {
    std::string name = "sluice_" + counter.name;
    std::string value = std::to_string(counter.value);
    if (name.ends_with("_ns")) {
      name.replace(name.size() - 2, 2, "seconds");
      value = seconds_text(counter.value);
    }
    if (counter.only_grows) name += "_total";
    family_of(name, counter.help, counter.only_grows ? "counter" : "gauge") +=
        text("{}{{{}}} {}\n", name, labels, value);
  }

  void add_histogram(const HistogramSample& times, std::string_view labels) {
    const std::string name = text("sluice_{}_duration_seconds", times.name);
    std::string& family = family_of(name, times.help, "histogram");
    std::uint64_t seen = 0;
    for (std::size_t bucket = 0; bucket < times.counts.size(); ++bucket) {
      const auto bound = times.bound_ns(bucket);
      seen += times.counts[bucket];
      family += text("{}_bucket{{{},{}}} {}\n", name, labels,
                     label("le", bound ? seconds_text(*bound) : "+Inf"), seen);
    }
    family += text("{0}_sum{{{1}}} {2}\n{0}_count{{{1}}} {3}\n", name, labels,
                   seconds_text(times.sum_ns), seen);
  }

  [[nodiscard]] std::string whole() const {
    std::string all;
    for (const auto& [name, family] : families_) all += family;
    return all;
  }

 private:
  std::string& family_of(const std::string& name, std::string_view help, const char* type) {
    std::string& family = families_[name];
    if (family.empty()) {
      family = text("# HELP {0} {1}\n# TYPE {0} {2}\n", name, escaped(help, "\\"), type);
    }
    return family;
  }

  std::map<std::string, std::string> families_;
};

std::string labels_of(pid_t pid, std::string_view program) {
  return text("{},{}", label("pid", std::to_string(pid)), label("program", program));
}

void add_traffic(Exposition& metrics, const std::string& party, const TrafficSample& traffic,
                 const std::string& labels) {
  metrics.add({party + "_bytes_sent", "Payload sent to one " + party, true, traffic.bytes_sent},
              labels);
  metrics.add({party + "_bytes_received", "Payload received from one " + party, true,
               traffic.bytes_received},
              labels);
  metrics.add(
      {party + "_requests", "Unexpected messages from one " + party, true, traffic.requests},
      labels);
}

void add_host(Exposition& metrics, const HostSample& host, const std::string& process_labels) {
  const std::string labels = text("{},{}", process_labels, label("host", host.name));
  add_traffic(metrics, "host", host, labels);
  metrics.add({"host_connections", "Connections with one host", false, host.connections}, labels);
}

// These are there however few peers are listed.
void add_health(Exposition& metrics, const Sample& now, const std::string& labels) {
  for (const PortSample& port : now.ports) {
    if (port.state == "unused") continue;
    metrics.add({"port_up", "Whether a port is active", false, port.state == "up" ? 1U : 0U},
                labels + ',' + label("port", port.name));
  }
  CounterSample resuming{"resuming_peers", "Peers that wait for a new link"};
  CounterSample stock{"stock_peers", "Peers that speak the stock protocol"};
  CounterSample lost{"lost_rails", "Rails that have worked, and are down"};
  for (const PeerSample& peer : now.peers) {
    resuming.value += peer.paused() ? 1U : 0U;
    stock.value += peer.dialect == "stock" ? 1U : 0U;
    lost.value += static_cast<std::uint64_t>(std::ranges::count_if(peer.rails, &RailSample::lost));
  }
  for (const CounterSample& gauge : {resuming, stock, lost}) metrics.add(gauge, labels);
  metrics.add({"keys", "Shared keys in force", false, now.keys.size()}, labels);
  metrics.add({"keyless_peers", "Peers that have proved no key", false, now.connections_with("")},
              labels);

  // Only a stuck one is named, or each scrape would begin a new series.
  const OperationSample oldest = now.oldest.value_or(OperationSample{});
  metrics.add(
      {"oldest_operation_ns", "Least age of the oldest open operation", false, oldest.age_ns},
      is_stuck(oldest) ? text("{},{},{}", labels, label("peer", oldest.peer),
                              label("waits_for", oldest.waits_for))
                       : labels);
}

void add_peer(Exposition& metrics, const PeerSample& peer, const std::string& process_labels) {
  const std::string labels =
      text("{},{},{}", process_labels, label("peer", peer.name), label("dialect", peer.dialect));
  add_traffic(metrics, "peer", peer, labels);
  metrics.add({"peer_wait_ns", "Time one peer's link waited", true, peer.total_wait_ns}, labels);
  metrics.add({"peer_outstanding", "Work requests outstanding", false, peer.outstanding}, labels);
  metrics.add({"peer_window", "Work requests that may be outstanding", false, peer.window}, labels);
  for (const RailSample& rail : peer.rails) {
    const std::string ports =
        text("{},{},{}", labels, label("port", rail.port), label("peer_port", rail.peer_port));
    metrics.add({"rail_in_service", "Whether a pair of ports carries data", false,
                 rail.carries() ? 1U : 0U},
                ports);
    metrics.add({"rail_bytes_sent", "Bulk data sent on one rail", true, rail.bytes_sent}, ports);
    metrics.add(
        {"rail_bytes_received", "Bulk data received on one rail", true, rail.bytes_received},
        ports);
    metrics.add({"rail_failovers", "Times that one rail was lost", true, rail.failovers}, ports);
  }
}

}  // namespace

std::string to_prometheus(std::span<const Period> periods, std::span<const Unreadable> unreadable,
                          const Listing& listing) {
  std::map<std::string, bool> answered;  // A process may run both schemes.
  for (const Period& period : periods)
    answered[labels_of(period.last().pid, period.last().program)] = true;
  for (const Unreadable& process : unreadable)
    answered[labels_of(process.pid, process.program)] = false;
  Exposition metrics;
  for (const auto& [labels, up] : answered) {
    metrics.add({"up", "Whether a process could be read", false, up ? 1U : 0U}, labels);
  }

  for (const Period& period : periods) {
    const Sample& now = period.last();
    const std::string labels =
        text("{},{}", labels_of(now.pid, now.program), label("scheme", now.scheme));
    metrics.add({"info", "The release that the process runs", false, 1},
                labels + ',' + label("version", now.release));
    metrics.add({"uptime_ns", "Time since the method started", false, now.uptime_ns}, labels);
    for (const CounterSample& counter : now.counters) metrics.add(counter, labels);
    for (const HistogramSample& times : now.histograms) metrics.add_histogram(times, labels);
    add_health(metrics, now, labels);
    for (const HostActivity& row : period.busiest_hosts(listing.hosts, listing.host_order)) {
      add_host(metrics, *row.host, labels);
    }
    for (const PeerActivity& row : period.busiest(listing.peers, listing.peer_order)) {
      add_peer(metrics, *row.peer, labels);
    }
  }
  return metrics.whole();
}

}  // namespace sluice::cli::stat
