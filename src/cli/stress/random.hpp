#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <utility>

#include "cli/stress/pattern.hpp"

namespace sluice::cli::stress {

// Free to seed, and unlike <random>'s distributions the same with every standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : seed_(seed) {}

  std::uint64_t below(std::uint64_t limit) { return derive_key(seed_, drawn_++) % limit; }
  bool one_in(std::uint64_t chances) { return below(chances) == 0; }

  // From 0 to `most`, each order of magnitude being about as likely as the next.
  std::uint64_t any_scale(std::uint64_t most) {
    return below((most >> below(static_cast<std::uint64_t>(std::bit_width(most | 1)))) + 1);
  }

  template <typename T>
  void shuffle(std::span<T> items) {
    for (std::size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[below(i)]);
  }

 private:
  std::uint64_t seed_;
  std::uint64_t drawn_ = 0;
};

}  // namespace sluice::cli::stress
