#pragma once

#include <bit>
#include <cstdint>
#include <initializer_list>
#include <iterator>

namespace sluice::simulation {

// SplitMix64, since the standard distributions differ between libraries.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_{seed} {}

  std::uint64_t next() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30U) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27U) * 0x94d049bb133111eb;
    return z ^ z >> 31U;
  }
  std::uint64_t below(std::uint64_t bound) { return next() % bound; }
  bool one_in(std::uint64_t count) { return below(count) == 0; }
  // From 1 to `most`, with every magnitude about as likely.
  std::uint64_t up_to(std::uint64_t most) {
    const std::uint64_t shift = below(static_cast<std::uint64_t>(std::bit_width(most)));
    return 1 + below(most >> shift);
  }

  template <typename T>
  T of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  auto& among(auto& choices) { return choices[below(std::size(choices))]; }

 private:
  std::uint64_t state_;
};

}  // namespace sluice::simulation
