#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/stress/pattern.hpp"

namespace sluice::cli::stress {

// How a message is cut up.
struct Shape {
  std::size_t pieces = 1;
  // Pieces of any size from 0 up, in any order in memory; else equal ones in ascending order.
  bool ragged = false;
};

// Where the pieces of a message lie in a block of memory. Guard bytes surround each of them.
class Layout {
 public:
  struct Piece {
    std::size_t position;
    std::size_t size;
  };

  Layout(std::size_t capacity, Shape shape, std::uint64_t seed);

  [[nodiscard]] std::span<const Piece> pieces() const { return pieces_; }
  [[nodiscard]] std::size_t capacity() const { return capacity_; }
  [[nodiscard]] std::size_t block_size() const { return block_size_; }

  void fill(std::span<std::byte> block, Pattern pattern) const;

  // Says which of the first `length` bytes of the message is wrong, if any is.
  [[nodiscard]] std::optional<std::string> check(std::span<const std::byte> block, Pattern pattern,
                                                 std::size_t length) const;

  // Turns the first `length` bytes of the message back into guard bytes. Whatever else is left in
  // the block was written where it should not have been.
  void erase(std::span<std::byte> block, std::size_t length) const;

 private:
  template <typename Visit>
  void for_each_part(std::size_t length, Visit visit) const;

  std::vector<Piece> pieces_;  // in the message's order
  std::size_t capacity_;
  std::size_t block_size_ = 0;
};

}  // namespace sluice::cli::stress
