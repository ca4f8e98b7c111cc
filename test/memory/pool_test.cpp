#include "memory/pool.hpp"

#include <gtest/gtest.h>
#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "memory/pin_budget.hpp"

namespace sluice::memory {
namespace {

TEST(Pool, RefusesWhatItDidNotHandOutAndIsUnharmed) {
  Pool pool;
  const Span block = pool.allocate(1000, kMiB);
  std::byte elsewhere{};
  EXPECT_FALSE(pool.release(&elsewhere));
  EXPECT_FALSE(pool.release(nullptr));
  EXPECT_FALSE(pool.release(block.data() + 16));
  EXPECT_FALSE(pool.release(block.data() + block.size()));
  EXPECT_TRUE(pool.release(block.data()));
  EXPECT_FALSE(pool.release(block.data()));
  EXPECT_TRUE(pool.allocate(SIZE_MAX, kMiB).empty());
}

TEST(Pool, ASlabForBulkDataCanBeAHugePage) {
  Pool pool;
  pool.prefer({.huge = true});
  for (int slab = 0; slab < 4; ++slab) {
    const Span block = pool.allocate(2 * kMiB, 2 * kMiB);
    EXPECT_EQ(address_of(block) % (2 * kMiB), 0U);
    block.front() = block.back() = std::byte{1};
    pool.allocate(kKiB << slab, 12 * kKiB);  // So that the next is not aligned by chance.
  }
}

TEST(Pool, OnlySlabsForBulkDataPreferTheAdaptersNode) {
  const auto policy_at = [](const void* address) {
    int policy = -1;
    syscall(SYS_get_mempolicy, &policy, nullptr, 0UL, address,
            address != nullptr ? long{MPOL_F_ADDR} : 0);
    return policy;
  };
  if (policy_at(nullptr) != MPOL_DEFAULT) GTEST_SKIP() << "needs NUMA calls, and no policy";
  Pool pool;
  pool.prefer({.numa_node = 0});
  EXPECT_EQ(policy_at(pool.allocate(256 * kKiB, kMiB).data()), MPOL_PREFERRED);
  EXPECT_EQ(policy_at(pool.allocate(kKiB, kMiB).data()), MPOL_DEFAULT);
}

TEST(Pool, FindsASlabOnlyForSpansWhollyInsideIt) {
  Pool pool;
  const Span block = pool.allocate(kMiB, kMiB);
  EXPECT_NE(pool.find(block.subspan(100)), nullptr);
  EXPECT_EQ(pool.find({block.data() + 100, block.size()}), nullptr);
  pool.release(block.data());
}

TEST(Pool, TrimsASlabOnlyAfterAWholeQuietPeriod) {
  Pool pool;
  const Span kept = pool.allocate(64, kMiB);
  pool.release(pool.allocate(kMiB, kMiB).data());
  EXPECT_EQ(pool.trim().size(), 0);
  EXPECT_EQ(pool.trim().size(), 1);
  EXPECT_TRUE(pool.release(kept.data()));
}

TEST(Pool, ForgetsASlabThatWasTrimmed) {
  Pool pool;
  const Span block = pool.allocate(64, kMiB);
  ASSERT_TRUE(pool.release(block.data()));
  pool.trim();
  const Pool::Slabs trimmed = pool.trim();
  ASSERT_EQ(trimmed.size(), 1);
  EXPECT_EQ(pool.find(block), nullptr);
}

TEST(PinBudget, EachUseLeavesAReserveToThoseAfterIt) {
  PinBudget budget{8 * kMiB};
  for (const auto& [use, most] :
       {std::pair{PinUse::messages, 6 * kMiB}, std::pair{PinUse::granting, kMiB},
        std::pair{PinUse::sending, kMiB}}) {
    EXPECT_FALSE(budget.charge(use, most + 1));
    EXPECT_TRUE(budget.charge(use, most));
  }
  EXPECT_EQ(budget.used(), 8 * kMiB);
}

TEST(PinBudget, BelievesTheKernelAndRecovers) {
  PinBudget budget{64 * kMiB};
  ASSERT_TRUE(budget.charge(PinUse::messages, kMiB));
  budget.note_refusal(2 * kMiB);
  EXPECT_EQ(budget.limit(), 2 * kMiB);
  EXPECT_EQ(budget.step_bytes(), 128 * kKiB);
  for (int i = 0; i < 10; ++i) budget.recover();
  EXPECT_EQ(budget.limit(), 64 * kMiB);
}

}  // namespace
}  // namespace sluice::memory
