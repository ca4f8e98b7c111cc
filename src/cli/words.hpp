// The tools' own messages are arrays of 64-bit words, little-endian on the wire.
#pragma once

#include <endian.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace sluice::cli {

inline std::uint64_t load_word(const std::byte* from) {
  std::uint64_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return le64toh(word);
}

inline void store_word(std::byte* to, std::uint64_t word) {
  word = htole64(word);
  std::memcpy(to, &word, sizeof word);
}

template <std::size_t N>
std::array<std::uint64_t, N> load_words(const std::byte* from) {
  std::array<std::uint64_t, N> words{};
  for (std::size_t i = 0; i < N; ++i) words[i] = load_word(from + (i * sizeof words[i]));
  return words;
}

template <std::size_t N>
void store_words(std::byte* to, const std::array<std::uint64_t, N>& words) {
  for (std::size_t i = 0; i < N; ++i) store_word(to + (i * sizeof words[i]), words[i]);
}

}  // namespace sluice::cli
