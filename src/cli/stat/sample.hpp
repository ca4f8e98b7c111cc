// One method of one process at one moment, as read from its snapshot (connect/snapshot.hpp).
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "cli/stat/histogram_sample.hpp"

namespace sluice::cli::stat {

// The process names its own counters, so one of another release is shown in full.
struct CounterSample {
  std::string name;
  std::string help;
  bool only_grows = false;
  std::uint64_t value = 0;
};

struct RailSample {
  [[nodiscard]] bool carries() const { return state == "main" || state == "serving"; }
  // A pair of ports that has never worked may not be meant to.
  [[nodiscard]] bool lost() const { return state == "down" && failovers > 0; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_sent + bytes_received; }

  std::string port;
  std::string peer_port;
  std::string state;
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
  std::uint64_t failovers = 0;
  std::string trouble;  // Empty if none.
};

// What has passed between the process and a peer, or a host.
struct TrafficSample {
  std::string name;
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
  std::uint64_t requests = 0;
};

// Its traffic includes that of connections that have ended.
struct HostSample : TrafficSample {
  std::uint64_t connections = 0;
};

// Connections to one address count as one peer.
struct PeerSample : TrafficSample {
  // It has lost its link, and the session waits for another.
  [[nodiscard]] bool paused() const { return waits_for == "resume"; }
  // The place of the one with those ports, or else the count.
  [[nodiscard]] std::size_t place_of(const RailSample& like) const;

  std::string device;
  std::string dialect;
  std::string key;  // Its fingerprint; empty if none was proved.
  std::uint64_t outstanding = 0;
  std::uint64_t window = 0;
  std::int64_t credits = 0;
  std::string waits_for;  // Empty if nothing.
  std::uint64_t present_wait_ns = 0;
  std::uint64_t total_wait_ns = 0;
  bool held_by_us = false;
  bool holds_us = false;
  std::vector<RailSample> rails;  // Empty with a peer that can have only one.
};

struct PortSample {
  std::string name;
  std::string state;  // "up", "down" or "unused"
};

struct OperationSample {
  std::string peer;
  std::string kind;
  std::string waits_for;
  std::uint64_t age_ns = 0;  // At least.
};

struct OptionSample {
  std::string key;
  bool live = false;
  std::string value;
};

struct RefusalSample {
  std::string host;
  std::uint64_t age_ns = 0;
  std::string why;
};

struct Sample {
  // 0 if there is none of that name.
  [[nodiscard]] std::uint64_t value(std::string_view counter) const;
  [[nodiscard]] std::uint64_t connections_with(const std::string& key) const;
  [[nodiscard]] const PeerSample* find_peer(std::string_view name) const;
  [[nodiscard]] const HostSample* find_host(std::string_view name) const;

  pid_t pid = 0;
  std::string program;
  std::string release;
  std::string scheme;
  std::uint64_t uptime_ns = 0;
  std::vector<CounterSample> counters;
  std::vector<PeerSample> peers;  // By name.
  std::vector<HostSample> hosts;  // By name.
  std::vector<PortSample> ports;
  std::optional<OperationSample> oldest;
  std::vector<OptionSample> options;
  std::vector<std::string> keys;                            // Their fingerprints.
  std::map<std::string, std::uint64_t> connections_by_key;  // Under "" those with none.
  std::optional<RefusalSample> key_refusal;                 // The latest.
  std::vector<HistogramSample> histograms;
};

// All text in the result is printable ASCII. The pid and the program are left to the caller.
Result<Sample> parse_snapshot(std::string_view snapshot);

}  // namespace sluice::cli::stat
