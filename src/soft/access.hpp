// Which bytes a work request names, and whether its keys allow them.
#pragma once

#include <array>

#include "soft/fabric.hpp"
#include "soft/settings.hpp"

namespace sluice::soft {

// Part of a scatter list.
class Pieces {
 public:
  Pieces(std::span<const ibv_sge> sges, Range part);
  [[nodiscard]] std::span<const iovec> span() const { return {pieces_.data(), count_}; }

 private:
  std::array<iovec, kMaxSge> pieces_;
  std::size_t count_ = 0;
};

std::uint64_t total_length(std::span<const ibv_sge> sges);
bool overlaps(std::span<const ibv_sge> sges, Range range);

struct KeyUse {
  std::uint32_t key;
  Range range;
  std::uint32_t access;
  std::uint32_t pd;
  std::uint32_t qp_serial = 0;  // 0 for local use, which no window allows.
};

bool permits(const Board& board, Base base, const KeyUse& use);
bool permits_local(const Board& board, Base base, std::span<const ibv_sge> sges, std::uint32_t pd,
                   std::uint32_t access);
// Unbinds a window. False if the key is not that of a bound window in this PD.
bool invalidate(const Board& board, Base base, std::uint32_t key, std::uint32_t pd);

}  // namespace sluice::soft
