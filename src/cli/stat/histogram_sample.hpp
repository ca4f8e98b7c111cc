#pragma once

#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

namespace sluice::cli::stat {

struct HistogramSample {
  [[nodiscard]] std::uint64_t count() const {
    return std::reduce(counts.begin(), counts.end(), std::uint64_t{0});
  }
  // Nothing for the last bucket.
  [[nodiscard]] std::optional<std::uint64_t> bound_ns(std::size_t bucket) const {
    return bucket + 1 < counts.size() ? std::optional{first_bound_ns << bucket} : std::nullopt;
  }
  // The bucket in which so many percent are reached. It must not be empty.
  [[nodiscard]] std::size_t bucket_of(double percent) const {
    const double rank = std::ceil(static_cast<double>(count()) * percent / 100);
    std::size_t bucket = 0;
    for (std::uint64_t seen = counts.at(0); static_cast<double>(seen) < rank;) {
      seen += counts.at(++bucket);
    }
    return bucket;
  }

  std::string name;
  std::string help;
  std::uint64_t sum_ns = 0;
  std::uint64_t first_bound_ns = 0;
  std::vector<std::uint64_t> counts;
};

}  // namespace sluice::cli::stat
