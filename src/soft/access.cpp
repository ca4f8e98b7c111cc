#include "soft/access.hpp"

#include <algorithm>

#include "soft/failure.hpp"

namespace sluice::soft {

Pieces::Pieces(std::span<const ibv_sge> sges, Range part) {
  for (const ibv_sge& sge : sges) {
    const std::uint64_t skipped = std::min<std::uint64_t>(part.start, sge.length);
    const std::uint64_t taken = std::min(sge.length - skipped, part.length);
    if (taken > 0) pieces_.at(count_++) = {pointer_to(sge.addr + skipped), taken};
    part = {part.start - skipped, part.length - taken};
  }
}

std::uint64_t total_length(std::span<const ibv_sge> sges) {
  std::uint64_t total = 0;
  for (const ibv_sge& sge : sges) total += sge.length;
  return total;
}

bool overlaps(std::span<const ibv_sge> sges, Range range) {
  return std::ranges::any_of(
      sges, [&](const ibv_sge& sge) { return range.overlaps({sge.addr, sge.length}); });
}

bool permits(const Board& board, Base base, const KeyUse& use) {
  const Key* key = board.keys.find(base, key_index(use.key));
  if (use.key == 0 || key == nullptr || key->value != use.key) return false;
  const bool is_window = key->kind == Key::Kind::window;
  if (key->pd != use.pd || (key->access & use.access) != use.access ||
      !key->range.load().contains(use.range) || (is_window && key->qp != use.qp_serial)) {
    return false;
  }
  const Key* region = is_window ? board.keys.find(base, key_index(key->region)) : key;
  if (region != nullptr && region->unmapped.load().overlaps(use.range)) {
    complain("a transfer uses a registration whose pages have been unmapped");
    return false;
  }
  return key->value == use.key;
}

bool permits_local(const Board& board, Base base, std::span<const ibv_sge> sges, std::uint32_t pd,
                   std::uint32_t access) {
  return std::ranges::all_of(sges, [&](const ibv_sge& sge) {
    return sge.length == 0 || permits(board, base, {sge.lkey, {sge.addr, sge.length}, access, pd});
  });
}

bool invalidate(const Board& board, Base base, std::uint32_t key, std::uint32_t pd) {
  Key* window = board.keys.find(base, key_index(key));
  return key != 0 && window != nullptr && window->kind == Key::Kind::window && window->pd == pd &&
         window->value.compare_exchange_strong(key, 0);
}

}  // namespace sluice::soft
