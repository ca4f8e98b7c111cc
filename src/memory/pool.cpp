#include "memory/pool.hpp"

#include <bit>
#include <numeric>
#include <utility>

#include "base/assert.hpp"

namespace sluice::memory {
namespace {

constexpr std::size_t kSmallestBlock = 64;
constexpr std::size_t kLeastForAdapter = 32 * kKiB;  // What fits in a message is copied.
constexpr std::size_t kMostBlocksPerSlab = 1024;
constexpr std::size_t kLargestBlock = std::size_t{1} << 46U;

std::size_t offset_in(const Slab& slab, const std::byte* block) {
  return static_cast<std::size_t>(block - slab.pages.data());
}

std::size_t index_in(const Slab& slab, const std::byte* block) {
  return offset_in(slab, block) >> static_cast<unsigned>(std::countr_zero(slab.block_bytes));
}

}  // namespace

Slab::Slab(Mapping own, std::size_t bytes_each)
    : Lasting{own.span()},
      mapping{std::move(own)},
      block_bytes{bytes_each},
      free_blocks(pages.size() / block_bytes),
      uses(free_blocks.size(), Use::free) {
  std::iota(free_blocks.rbegin(), free_blocks.rend(), 0);
}

// Memory that a caller never gave back stays valid, as it would had it come from malloc.
Pool::~Pool() {
  for_each_slab([](Slab& slab) {
    if (!slab.unused()) slab.mapping.leak();
  });
}

std::size_t Pool::block_bytes_for(std::size_t bytes) {
  return std::bit_ceil(std::max(bytes, kSmallestBlock));
}

Pool::SlabList& Pool::open_slabs(std::size_t block_bytes) {
  return open_.at(static_cast<std::size_t>(std::countr_zero(block_bytes)));
}

bool Pool::add_slab(std::size_t block_bytes, std::size_t wanted_bytes) {
  const PageWishes wishes = block_bytes >= kLeastForAdapter ? wishes_ : PageWishes{};
  auto mapping = Mapping::create(
      std::clamp(wanted_bytes, block_bytes, kMostBlocksPerSlab * block_bytes), wishes);
  if (!mapping) return false;
  auto slab = std::make_unique<Slab>(std::move(*mapping), block_bytes);
  open_slabs(block_bytes).push_back(*slab);
  slabs_.emplace(address_of(slab->pages), std::move(slab));
  return true;
}

Span Pool::allocate(std::size_t bytes, std::size_t new_slab_bytes) {
  if (bytes > kLargestBlock) return {};
  const std::size_t block_bytes = block_bytes_for(bytes);
  SlabList& open = open_slabs(block_bytes);
  if (open.empty() && !add_slab(block_bytes, new_slab_bytes)) [[unlikely]]
    return {};
  Slab& slab = open.front();
  const std::size_t index = slab.free_blocks.back();
  SLUICE_ASSERT(slab.uses[index] == Slab::Use::free);
  slab.free_blocks.pop_back();
  slab.uses[index] = Slab::Use::taken;
  slab.touched = true;
  if (slab.free_blocks.empty()) open.pop_front();
  return slab.pages.subspan(index * block_bytes, block_bytes);
}

bool Pool::release(const std::byte* block) {
  Slab* slab = slab_of_allocated(block);
  if (slab == nullptr) return false;
  const std::size_t index = index_in(*slab, block);
  slab->uses[index] = Slab::Use::free;
  if (slab->free_blocks.empty()) open_slabs(slab->block_bytes).push_front(*slab);
  slab->free_blocks.push_back(static_cast<std::uint32_t>(index));
  return true;
}

bool Pool::is_allocated(const std::byte* block) const {
  return slab_of_allocated(block) != nullptr;
}

Slab* Pool::slab_of_allocated(const std::byte* block) const {
  Slab* slab = find(BufferList{block, 1}.piece(0));
  if (slab == nullptr || (offset_in(*slab, block) & (slab->block_bytes - 1)) != 0) return nullptr;
  return slab->uses[index_in(*slab, block)] == Slab::Use::taken ? slab : nullptr;
}

Slab* Pool::find(Span span) const {
  if (last_found_ != nullptr && last_found_->holds(span)) [[likely]]
    return last_found_;
  return look_up(span);
}

Slab* Pool::look_up(Span span) const {
  const auto below = slabs_.lower_bound(address_of(span));
  if (below == slabs_.end() || !below->second->holds(span)) return nullptr;
  return last_found_ = below->second.get();
}

Pool::Slabs Pool::trim() noexcept {
  Slabs stale;
  last_found_ = nullptr;
  for (auto entry = slabs_.begin(); entry != slabs_.end();) {
    Slab& slab = *entry->second;
    if (std::exchange(slab.touched, false) || !slab.unused()) {
      ++entry;
      continue;
    }
    slab.open_hook.unlink();
    stale.insert(slabs_.extract(entry++));
  }
  return stale;
}

}  // namespace sluice::memory
