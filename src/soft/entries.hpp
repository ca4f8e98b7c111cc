// The owner's side of a board's tables.
#pragma once

#include <list>
#include <vector>

#include "soft/fabric.hpp"
#include "soft/failure.hpp"

namespace sluice::soft {

// Hands out a table's entries. The last one freed comes first, so that stale numbers show early.
template <class T>
class Entries {
 public:
  Entries(Fabric& fabric, Table<T> Board::* table, std::uint32_t first, std::uint32_t end)
      : fabric_(fabric), table_(table), first_(first), next_(first), end_(end) {}

  std::uint32_t acquire() {
    if (!free_.empty()) {
      const std::uint32_t index = free_.back();
      free_.pop_back();
      return index;
    }
    require(next_ < end_, ENOMEM);
    const std::size_t chunk = Table<T>::chunk_of(next_);
    if (auto& offset = table().chunks.at(chunk); offset == 0) {
      offset = chunks_.emplace_back(fabric_, Table<T>::entries_in(chunk) * sizeof(T)).offset();
    }
    return next_++;
  }
  void release(std::uint32_t index) { free_.push_back(index); }

  [[nodiscard]] T* find(std::uint32_t index) const { return table().find(fabric_.base(), index); }
  T& operator[](std::uint32_t index) const { return *find(index); }

  void for_each(const auto& visit) const {
    for (std::uint32_t index = first_; index < next_; ++index) visit((*this)[index]);
  }

 private:
  [[nodiscard]] Table<T>& table() const { return fabric_.board().*table_; }

  Fabric& fabric_;
  Table<T> Board::* table_;
  std::uint32_t first_;
  std::uint32_t next_;
  std::uint32_t end_;
  std::vector<std::uint32_t> free_;
  std::list<Block> chunks_;
};

}  // namespace sluice::soft
