#include "cli/stress/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "cli/stress/random.hpp"

namespace sluice::cli::stress {
namespace {

constexpr std::size_t kGuardBytes = 64;

std::size_t ragged_size(std::size_t bytes_left, std::size_t pieces_left, Random& random) {
  const std::size_t size =
      random.one_in(4) ? random.any_scale(16) : random.below((2 * bytes_left / pieces_left) + 1);
  return std::min(size, bytes_left);
}

}  // namespace

Layout::Layout(std::size_t capacity, Shape shape, std::uint64_t seed)
    : pieces_(shape.pieces), capacity_(capacity) {
  Random random{seed};
  std::size_t bytes_left = capacity;
  std::size_t pieces_left = shape.pieces;
  for (Piece& piece : pieces_) {
    piece.size = shape.ragged && pieces_left > 1 ? ragged_size(bytes_left, pieces_left, random)
                                                 : bytes_left / pieces_left;
    piece.position = block_size_ + (shape.ragged ? 1 + random.below(kGuardBytes) : kGuardBytes);
    block_size_ = piece.position + piece.size;
    bytes_left -= piece.size;
    --pieces_left;
  }
  block_size_ += kGuardBytes;
  if (shape.ragged) random.shuffle(std::span{pieces_});
}

// Calls visit(part, offset in the message) for the parts that hold the first `length` bytes.
template <typename Visit>
void Layout::for_each_part(std::size_t length, Visit visit) const {
  std::size_t offset = 0;
  for (Piece part : pieces_) {
    part.size = std::min(part.size, length - offset);
    visit(part, offset);
    offset += part.size;
  }
}

void Layout::fill(std::span<std::byte> block, Pattern pattern) const {
  for_each_part(capacity_, [&](Piece part, std::size_t offset) {
    pattern.fill(block.subspan(part.position, part.size), offset);
  });
}

std::optional<std::string> Layout::check(std::span<const std::byte> block, Pattern pattern,
                                         std::size_t length) const {
  std::optional<std::string> flaw;
  std::size_t piece = 0;
  for_each_part(length, [&](Piece part, std::size_t offset) {
    if (flaw) return;
    ++piece;
    const auto bytes = block.subspan(part.position, part.size);
    if (const auto wrong = pattern.first_mismatch(bytes, offset)) {
      flaw = fmt::format("byte {} (in piece {} of {}) is {:#04x}, not {:#04x}", offset + *wrong,
                         piece, pieces_.size(), std::to_integer<int>(bytes[*wrong]),
                         std::to_integer<int>(pattern.at(offset + *wrong)));
    }
  });
  return flaw;
}

void Layout::erase(std::span<std::byte> block, std::size_t length) const {
  for_each_part(length, [block](Piece part, std::size_t) {
    std::memset(block.data() + part.position, std::to_integer<int>(kGuard), part.size);
  });
}

}  // namespace sluice::cli::stress
