#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <vector>

#include "base/immovable.hpp"
#include "base/list.hpp"
#include "memory/mapping.hpp"

namespace sluice::memory {

class Registration;

// Pages that stay, so that a registration of them can too.
struct Lasting : Immovable {
  explicit Lasting(Span all) : pages{all} {}

  [[nodiscard]] bool holds(Span span) const {
    const std::size_t offset = address_of(span) - address_of(pages);
    return offset < pages.size() && span.size() <= pages.size() - offset;
  }

  Span pages;
  std::list<std::shared_ptr<Registration>> registrations;  // At most one for each device.
  bool touched = true;                                     // Since the last trim.
};

// Blocks of one size.
struct Slab : Lasting {
  enum class Use : bool { free, taken };

  Slab(Mapping own, std::size_t bytes_each);
  ~Slab() { registrations.clear(); }  // Before the pages go.

  [[nodiscard]] bool unused() const { return free_blocks.size() == uses.size(); }

  Mapping mapping;
  std::size_t block_bytes;
  std::vector<std::uint32_t> free_blocks;
  std::vector<Use> uses;
  ListHook open_hook;
};

// Blocks in powers of two, cut from slabs that are worth registering once. Not thread-safe.
class Pool : Immovable {
 public:
  using Slabs = std::map<std::uintptr_t, std::unique_ptr<Slab>, std::greater<>>;

  Pool() = default;
  ~Pool();

  // For slabs that are made from now on.
  void prefer(PageWishes wishes) { wishes_ = wishes; }

  // The block may be larger than asked for. Empty if the system has no memory.
  Span allocate(std::size_t bytes, std::size_t new_slab_bytes);
  // False, with no harm done, unless `block` is allocated.
  bool release(const std::byte* block);
  [[nodiscard]] bool is_allocated(const std::byte* block) const;

  // The slab that holds all of `span`, if any does.
  [[nodiscard]] Slab* find(Span span) const;

  // Takes out the slabs that nobody has used since the last call.
  Slabs trim() noexcept;

  void for_each_slab(auto&& visit) {
    for (auto& [address, slab] : slabs_) visit(*slab);
  }

  static std::size_t block_bytes_for(std::size_t bytes);

 private:
  using SlabList = List<Slab, &Slab::open_hook>;

  SlabList& open_slabs(std::size_t block_bytes);
  bool add_slab(std::size_t block_bytes, std::size_t wanted_bytes);
  Slab* look_up(Span span) const;
  [[nodiscard]] Slab* slab_of_allocated(const std::byte* block) const;

  PageWishes wishes_;
  Slabs slabs_;
  mutable Slab* last_found_ = nullptr;
  std::array<SlabList, 64> open_;  // Slabs with a free block, by the logarithm of its size.
};

}  // namespace sluice::memory
