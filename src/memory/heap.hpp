#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>

#include "base/counters.hpp"
#include "memory/domain.hpp"
#include "memory/pin_budget.hpp"
#include "memory/pool.hpp"
#include "memory/registration.hpp"

namespace sluice::memory {

class Heap;

struct ReleaseBlock {
  Heap* heap = nullptr;
  void operator()(std::byte* block) const noexcept;
};
using Block = std::unique_ptr<std::byte, ReleaseBlock>;

// The memory behind BMI_memalloc and bounce buffers, and the one way to pin anything. A slab is
// registered with a device on first use and stays so until room is needed. Thread-safe.
class Heap : Immovable {
 public:
  explicit Heap(std::size_t pin_limit) : budget_{pin_limit} {}

  [[nodiscard]] PinBudget& budget() { return budget_; }

  void prefer(PageWishes wishes);
  // Null only if the system has no memory: nothing is pinned yet.
  Block allocate(std::size_t bytes);
  // For a block that was let out of its handle. False if it is no such thing.
  bool release(const std::byte* block);

  // A caller's memory, which counts as a slab until it is reclaimed. Loans must not overlap.
  void borrow(Span loan);
  void give_back(const std::byte* loan) noexcept;

  // Whether it lies in a slab or a loan, where the adapter can use it in place.
  [[nodiscard]] bool is_lasting(Span span);

  // Registers exactly `span`, making room among the idle slabs if need be.
  Result<std::shared_ptr<Registration>> pin(const Domain& domain, PinUse use, Span span,
                                            Access access);
  // The lasting registration of the slab around `span`; null if there is no such slab, or no room.
  std::shared_ptr<Registration> pin_slab(const Domain& domain, Span span);

  // Unpins the slabs that no transfer is using, and returns whether there were any.
  bool make_room() noexcept;
  // Gives back what has not been used since the last call.
  void trim() noexcept;
  void forget(const verbs::Device& device) noexcept;

  void count_copy(std::size_t bytes) { copied_bytes_.fetch_add(bytes, std::memory_order_relaxed); }
  void add_to(Counters& counters) const;

  // Its locks are held across a fork, so that the child finds the pool and the budget whole.
  void before_fork();
  void after_fork();

 private:
  Lasting* find(Span span);
  // Returns whether it dropped any.
  bool drop_registrations(auto&& unwanted);

  PinBudget budget_;
  std::mutex mutex_;
  Pool pool_;
  std::map<const std::byte*, Lasting, std::greater<>> loans_;
  std::atomic<std::uint64_t> copied_bytes_ = 0;
};

}  // namespace sluice::memory
