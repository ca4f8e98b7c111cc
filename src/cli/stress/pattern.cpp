#include "cli/stress/pattern.hpp"

#include <algorithm>
#include <cstring>

#include "cli/words.hpp"

namespace sluice::cli::stress {
namespace {

constexpr std::uint64_t kStride = 0xd1342543de82ef95;
constexpr std::size_t kWordBytes = sizeof(std::uint64_t);

// The part of a span that holds whole words of the message.
struct WholeWords {
  WholeWords(std::size_t size, std::uint64_t offset)
      : begin(std::min<std::size_t>(size, -offset % kWordBytes)),
        end(size - ((size - begin) % kWordBytes)) {}

  std::size_t begin;
  std::size_t end;
};

}  // namespace

std::uint64_t Pattern::word_at(std::uint64_t offset) const {
  return key_ + (offset / kWordBytes * kStride);
}

std::byte Pattern::at(std::uint64_t offset) const {
  return static_cast<std::byte>(word_at(offset) >> (offset % kWordBytes * 8));
}

void Pattern::fill(std::span<std::byte> bytes, std::uint64_t offset) const {
  const auto [begin, end] = WholeWords{bytes.size(), offset};
  for (std::size_t i = 0; i < begin; ++i) bytes[i] = at(offset + i);
  std::uint64_t word = word_at(offset + begin);
  for (std::size_t i = begin; i < end; i += kWordBytes, word += kStride) {
    store_word(bytes.data() + i, word);
  }
  for (std::size_t i = end; i < bytes.size(); ++i) bytes[i] = at(offset + i);
}

bool Pattern::matches(std::span<const std::byte> bytes, std::uint64_t offset) const {
  const auto [begin, end] = WholeWords{bytes.size(), offset};
  std::uint64_t difference = 0;
  for (std::size_t i = 0; i < begin; ++i) {
    difference |= std::to_integer<std::uint64_t>(bytes[i] ^ at(offset + i));
  }
  std::uint64_t word = word_at(offset + begin);
  for (std::size_t i = begin; i < end; i += kWordBytes, word += kStride) {
    difference |= load_word(bytes.data() + i) ^ word;
  }
  for (std::size_t i = end; i < bytes.size(); ++i) {
    difference |= std::to_integer<std::uint64_t>(bytes[i] ^ at(offset + i));
  }
  return difference == 0;
}

std::optional<std::size_t> Pattern::first_mismatch(std::span<const std::byte> bytes,
                                                   std::uint64_t offset) const {
  if (matches(bytes, offset)) return std::nullopt;
  std::size_t i = 0;
  // A byte that came right between the two looks was still late, so some position is reported.
  while (i + 1 < bytes.size() && bytes[i] == at(offset + i)) ++i;
  return i;
}

std::optional<std::size_t> first_non_guard(std::span<const std::byte> bytes) {
  // Comparing the bytes with themselves, shifted by one, runs at memcmp's speed.
  if (bytes.empty() ||
      (bytes[0] == kGuard && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0)) {
    return std::nullopt;
  }
  const auto found = std::ranges::find_if(bytes, [](std::byte byte) { return byte != kGuard; });
  return static_cast<std::size_t>(found - bytes.begin());
}

}  // namespace sluice::cli::stress
