#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "memory/heap.hpp"

namespace sluice::simulation {

// Where a message lies in the caller's memory.
struct Layout {
  enum class Memory : std::uint8_t { plain, pooled, mapped, read_only };

  Layout(std::size_t bytes) : pieces{bytes} {}
  explicit Layout(std::vector<std::size_t> sizes) : pieces{std::move(sizes)} {}
  static Layout list(std::size_t count, std::size_t each) {
    return Layout{std::vector(count, each)};
  }
  [[nodiscard]] Layout in(Memory where) const;
  [[nodiscard]] std::size_t bytes() const;

  std::vector<std::size_t> pieces;
  Memory memory = Memory::plain;
  std::size_t lead_bytes = 16;  // Guard before the first piece.
  std::size_t gap_bytes = 16;   // Guard between pieces.
};

// A caller's pieces, with guard bytes around them. A message's bytes follow from its number.
class Buffer : Immovable {
 public:
  using Visit = std::function<void(memory::Span)>;

  Buffer(const Layout& layout, memory::Heap& heap);
  // Spoils the bytes first, so that a late read shows at the receiver.
  ~Buffer();

  [[nodiscard]] memory::BufferList list() const;
  [[nodiscard]] memory::Span whole() const { return whole_; }

  void write_message(std::size_t number);
  [[nodiscard]] bool holds_message(std::size_t number, std::size_t bytes) const;
  // The first 8 bytes, or as many as there are: enough to tell messages apart.
  [[nodiscard]] std::uint64_t fingerprint(std::size_t bytes) const;

  // Visits the guards, and what a message of `bytes` leaves unused.
  void for_each_outside(std::size_t bytes, const Visit& visit) const;
  [[nodiscard]] bool untouched_outside(std::size_t bytes) const;

 private:
  bool read_only_;
  std::shared_ptr<std::byte> memory_;
  memory::Span whole_;
  std::vector<const void*> starts_;
  std::vector<std::int64_t> sizes_;
  std::size_t bytes_;
};

}  // namespace sluice::simulation
