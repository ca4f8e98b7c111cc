// What happened between two samples, and what that says about why transfers are slow.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "cli/stat/sample.hpp"

namespace sluice::cli::stat {

inline constexpr const char* kRaiseLockLimit =
    "raise ulimit -l (LimitMEMLOCK= in a service unit) or pinned_limit";

// What makes a peer or a host the busiest.
enum class Order : std::uint8_t { bytes, requests };

// For each second.
struct Rates {
  double sent;
  double received;
  double requests;
};

struct PeerActivity {
  [[nodiscard]] const std::string& name() const { return peer->name; }

  const PeerSample* peer;
  Rates rates;
  double waiting_share;  // Of the period.
};

struct HostActivity {
  [[nodiscard]] const std::string& name() const { return host->name; }

  const HostSample* host;
  Rates rates;
};

// A budget that transfers have waited for.
struct Obstacle {
  std::string budget;
  std::string evidence;
  std::string advice;
};

class Period {
 public:
  // Without a sample of the same life of the same method in `earlier`, it runs from the start.
  Period(const std::vector<Sample>& earlier, Sample last);

  [[nodiscard]] const Sample& last() const { return last_; }
  [[nodiscard]] double seconds() const;
  [[nodiscard]] std::uint64_t growth(std::string_view counter) const;
  [[nodiscard]] double rate(std::string_view counter) const;

  // With only what was added in the period.
  [[nodiscard]] std::vector<HistogramSample> histograms() const;

  // At most `count` of each. Only the last leaves any out: those that have not waited.
  [[nodiscard]] std::vector<HostActivity> busiest_hosts(std::size_t count, Order order) const;
  [[nodiscard]] std::vector<PeerActivity> busiest(std::size_t count, Order order) const;
  [[nodiscard]] std::vector<PeerActivity> most_stalled(std::size_t count) const;

  // What part of a peer's bulk bytes each of its rails has carried, in their order.
  [[nodiscard]] std::vector<double> rail_shares(const PeerSample& peer) const;

  // Memory and backlogs first, as they hold up every link; then the longest wait.
  [[nodiscard]] std::vector<Obstacle> obstacles() const;

 private:
  [[nodiscard]] std::vector<PeerActivity> activities() const;
  // `before` is null for a newcomer.
  [[nodiscard]] Rates rates_of(const TrafficSample* before, const TrafficSample& now) const;

  Sample first_;
  Sample last_;
};

}  // namespace sluice::cli::stat
