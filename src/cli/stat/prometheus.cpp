#include <map>

#include "cli/stat/formats.hpp"
#include "cli/strings.hpp"

namespace sluice::cli::stat {
namespace {

// The text is printable, so these two are all that could end a label or a line.
std::string label(std::string_view name, std::string_view value) {
  return text("{}=\"{}\"", name, escaped(value, "\\\""));
}

// A metric's samples must stand together, whichever process they come from.
class Exposition {
 public:
  // Names it as Prometheus likes: nanoseconds become seconds, and what only grows ends in _total.
  void add(const CounterSample& counter, std::string_view labels) {
    constexpr std::uint64_t kBillion = 1'000'000'000;
    std::string name = "sluice_" + counter.name;
    std::string value = std::to_string(counter.value);
    if (name.ends_with("_ns")) {
      name.replace(name.size() - 2, 2, "seconds");
      value = text("{}.{:09}", counter.value / kBillion, counter.value % kBillion);
    }
    if (counter.only_grows) name += "_total";

    std::string& family = families_[name];
    if (family.empty()) {
      family = text("# HELP {0} {1}\n# TYPE {0} {2}\n", name, escaped(counter.help, "\\"),
                    counter.only_grows ? "counter" : "gauge");
    }
    family += text("{}{{{}}} {}\n", name, labels, value);
  }

  [[nodiscard]] std::string whole() const {
    std::string all;
    for (const auto& [name, family] : families_) all += family;
    return all;
  }

 private:
  std::map<std::string, std::string> families_;
};

void add_peer(Exposition& metrics, const PeerSample& peer, const std::string& process_labels) {
  const std::string labels =
      text("{},{},{}", process_labels, label("peer", peer.name), label("dialect", peer.dialect));
  metrics.add({"peer_bytes_sent", "Payload sent to one peer", true, peer.bytes_sent}, labels);
  metrics.add({"peer_bytes_received", "Payload received from one peer", true, peer.bytes_received},
              labels);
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

std::string to_prometheus(std::span<const Period> periods, std::size_t most_peers) {
  Exposition metrics;
  for (const Period& period : periods) {
    const Sample& now = period.last();
    const std::string labels = text("{},{},{}", label("pid", std::to_string(now.pid)),
                                    label("program", now.program), label("scheme", now.scheme));
    metrics.add({"info", "The release that the process runs", false, 1},
                labels + ',' + label("version", now.release));
    metrics.add({"uptime_ns", "Time since the method started", false, now.uptime_ns}, labels);
    for (const CounterSample& counter : now.counters) metrics.add(counter, labels);
    for (const PeerActivity& row : period.busiest(most_peers)) add_peer(metrics, *row.peer, labels);
  }
  return metrics.whole();
}

}  // namespace sluice::cli::stat
