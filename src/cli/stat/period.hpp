// What happened between two samples, and what that says about why transfers are slow.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "cli/stat/sample.hpp"

namespace sluice::cli::stat {

struct PeerActivity {
  const PeerSample* peer;
  double sent_per_second;
  double received_per_second;
  double waiting_share;  // Of the period.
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

  // At most `count` of each; the first leaves out none, the second those that have not waited.
  [[nodiscard]] std::vector<PeerActivity> busiest(std::size_t count) const;
  [[nodiscard]] std::vector<PeerActivity> most_stalled(std::size_t count) const;

  // What part of a peer's bulk bytes each of its rails has carried, in their order.
  [[nodiscard]] std::vector<double> rail_shares(const PeerSample& peer) const;

  // Memory and backlogs first, as they hold up every link; then the longest wait.
  [[nodiscard]] std::vector<Obstacle> obstacles() const;

 private:
  [[nodiscard]] std::vector<PeerActivity> activities() const;

  Sample first_;
  Sample last_;
};

}  // namespace sluice::cli::stat
