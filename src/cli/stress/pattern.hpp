#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace sluice::cli::stress {

// Makes one key from another and a number, so that near inputs give unrelated keys (SplitMix64).
constexpr std::uint64_t derive_key(std::uint64_t key, std::uint64_t number) {
  key += (number + 1) * 0x9e3779b97f4a7c15;
  key = (key ^ (key >> 30)) * 0xbf58476d1ce4e5b9;
  key = (key ^ (key >> 27)) * 0x94d049bb133111eb;
  return key ^ (key >> 31);
}

// The bytes of one message: word i is key + i * an odd stride. No word repeats, so data that lands
// at the wrong offset shows; each message has its own key, so stale and repeated data show too.
// It costs one addition a word.
class Pattern {
 public:
  explicit Pattern(std::uint64_t key) : key_(key) {}

  [[nodiscard]] std::byte at(std::uint64_t offset) const;

  // `bytes` is the part of the message that begins at `offset`.
  void fill(std::span<std::byte> bytes, std::uint64_t offset) const;
  [[nodiscard]] std::optional<std::size_t> first_mismatch(std::span<const std::byte> bytes,
                                                          std::uint64_t offset) const;

 private:
  [[nodiscard]] std::uint64_t word_at(std::uint64_t offset) const;
  [[nodiscard]] bool matches(std::span<const std::byte> bytes, std::uint64_t offset) const;

  std::uint64_t key_;
};

// What every byte of a buffer holds while it is no part of a message.
inline constexpr std::byte kGuard{0xa5};

std::optional<std::size_t> first_non_guard(std::span<const std::byte> bytes);

}  // namespace sluice::cli::stress
