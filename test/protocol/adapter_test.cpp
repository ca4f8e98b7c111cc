// Adapters that do less than they claim, or stop without a word.
#include <algorithm>
#include <cstdlib>

#include "test/protocol/scene.hpp"
#include "verbs/providers.hpp"

namespace sluice::simulation {
namespace {

class Adapters : public Scene {
 protected:
  static constexpr Duration kT = 10s;
  static constexpr const char* kFailsInline = "true_inline=0,true_inline_fails=1";

  // Sends of every shape, receives that can take a window, and a rest that draws probes.
  bool try_everything(Address& looked_up) {
    const Op& request = send_unexpected(looked_up, 24);
    cluster.run_for(3 * kT);
    if (!request.delivered || !request.end->call.whole()) return false;
    const Pair pair{looked_up, *request.end->other().address};
    Ops ops;
    for (const std::size_t bytes : {200UL, 40'000UL}) {
      for (const Op* op : transfer(pair.client, pair.server, bytes, bytes)) ops.push_back(op);
    }
    cluster.run_for(3 * kT);
    for (const Op* op : ops) {
      if (op->open()) cancel(*op);
    }
    await(ops);
    return std::ranges::all_of(ops, &Op::succeeded) && request.end->call.whole();
  }

  // Returns how many connections were lost before all worked.
  int losses_with(const std::string& client_adapter, const std::string& server_adapter) {
    Node& server = node({.adapter = server_adapter, .options = ""});
    Node& client = node({.adapter = client_adapter, .options = ""});
    server.troubled_until = Instant::max();
    Address& looked_up = client.look_up(server);
    int losses = 0;
    while (losses < 5 && !try_everything(looked_up)) ++losses;
    return losses;
  }
};
INSTANTIATE_TEST_SUITE_P(, Adapters, testing::ValuesIn(every_profile_and_dialect()), name_variant);

TEST_P(Adapters, AnUnknownOneIsNotAskedForWhatItMayFail) {
  const std::string liar =
      "vendor=0x1234,true_empty_write=fail,true_invalidate=fail,true_bind=fail,"
      "true_inline=0,true_inline_fails=1";
  EXPECT_EQ(losses_with(liar, liar), 0);
}

// NOLINTBEGIN(concurrency-mt-unsafe): this program has one thread.
TEST(Providers, APollIsTakenForQuietOnlyWhereItCannotPrint) {
  const auto is_quiet = [](std::uint32_t vendor, std::uint32_t part) {
    ibv_device_attr limits{};
    limits.vendor_id = vendor;
    limits.vendor_part_id = part;
    return verbs::identify_provider(limits, "").poll == verbs::Call::quiet;
  };
  EXPECT_FALSE(is_quiet(0x1234, 1));
  EXPECT_FALSE(is_quiet(0x02c9, 4099)) << "mlx4";
  setenv("MLX5_DEBUG_FILE", "mlx5.log", 1);
  EXPECT_FALSE(is_quiet(0x02c9, 4123));
  unsetenv("MLX5_DEBUG_FILE");
  EXPECT_TRUE(is_quiet(0x02c9, 4123));
}
// NOLINTEND(concurrency-mt-unsafe)

TEST_P(Adapters, AFeatureThatFailsCostsOneConnectionAtMost) {
  for (const char* flaw : {"true_empty_write=fail", "true_invalidate=fail", kFailsInline}) {
    EXPECT_LE(losses_with(flaw, ""), 1) << flaw;
  }
  for (const char* flaw : {"true_bind=fail", "true_bind=0"}) {
    EXPECT_LE(losses_with("", flaw), 1) << flaw;
  }
}

TEST_P(Adapters, AFeatureThatIsRefusedCostsNothing) {
  for (const char* flaw : {"true_empty_write=0", "true_invalidate=0", "true_inline=64"}) {
    EXPECT_EQ(losses_with(flaw, flaw), 0) << flaw;
  }
}

TEST_P(Adapters, WhatWasLearntOutlivesTheDevicesReopening) {
  losses_with(kFailsInline, "");
  Node& client = cluster.nodes().back();
  faults.fail_device(client);
  cluster.run_for(3 * kT);
  EXPECT_TRUE(try_everything(client.look_up(cluster.nodes().front())));
}

TEST_P(Adapters, APortThatStatesNoLargestMessageCarriesLargeOnes) {
  exchange(connect({.adapter = "max_message=0", .options = ""}));
}

TEST_P(Adapters, AnOddInlineLimitIsUsed) {
  for (const auto& [limit, used] : {std::pair{"max_inline=48", 48U}, {"max_inline=101", 96U}}) {
    const Pair pair = connect({.adapter = limit, .options = ""});
    EXPECT_EQ(pair.client.peer->session()->link()->queue_pair().limits().inline_bytes, used);
  }
}

TEST_P(Adapters, WindowsAreUsedWhereTheProviderHasThem) {
  const Pair pair = connect();
  exchange(pair);
  EXPECT_EQ(pair.server.node.count(Counter::window_binds) > 0, has_windows());
}

TEST_P(Adapters, AWindowSparesTheRegistrationWhetherOrNotThePeerInvalidates) {
  Node& server = node();
  for (const char* peer : {"", has_windows() && !stock() ? "profile=tavor" : ""}) {
    const Pair pair = connect(node({.adapter = peer, .options = ""}), server);
    const auto move_one = [&] { succeed(transfer(pair.client, pair.server, 40'000, 40'000)); };
    move_one();
    const auto before = server.adapter_counts();
    for (int round = 0; round < 4; ++round) move_one();
    EXPECT_EQ(server.adapter_counts().registrations - before.registrations, has_windows() ? 0 : 4);
    EXPECT_EQ(server.adapter_counts().windows, has_windows() ? 1 : 0)
        << "one serves again and again";
  }
}

TEST_P(Adapters, NoOperationOutlastsAnAdapterThatHasStoppedRetrying) {
  const Pair pair = connect();
  cluster.settle();
  for (Node* each : {&pair.client.node, &pair.server.node}) faults.stall_queue_pairs(*each);
  Ops ops = transfer(pair.client, pair.server, kLarge, kLarge);
  for (const Op* op : transfer(pair.server, pair.client, kLarge, kLarge)) ops.push_back(op);
  const bool may_lack_buffers = pair.client.peer->session()->link()->dialect().peer_oversubscribes;
  expect_outcome_of_lost_link(ops, (may_lack_buffers ? 5 : 2) * kT);
  exchange(greet(pair.client));
}

TEST_P(Adapters, APeersProbesDoNotHideThatOurAdapterHasStopped) {
  const Pair pair = connect();
  cluster.settle();
  faults.stall_queue_pairs(pair.client.node);
  const Op& stuck = send(pair.client, 1, kLarge);
  if (resumes()) receive(pair.server, 1, kLarge);
  expect_outcome_of_lost_link({&stuck}, 5 * kT);
}

TEST_P(Adapters, AStoppedPeerWithNoBuffersLeftIsWaitedFor) {
  if (stock()) GTEST_SKIP() << "a stock peer has a buffer for each credit";
  constexpr Duration kShortT = 100ms;
  const Settings hasty{.adapter = "", .options = "peer_timeout_ms=100"};
  Node& server = node(hasty);
  std::vector<Pair> pairs;
  while (pairs.size() < 4) pairs.push_back(connect(node(hasty), server));
  faults.stop(server, 4 * kShortT);
  for (const Pair& pair : pairs) {
    for (int i = 0; i < 30; ++i) send_unexpected(pair.client, 3000);
  }
  succeed_all(5 * kShortT);
  cluster.run_for(5 * kShortT);
  EXPECT_TRUE(std::ranges::all_of(cluster.calls(), &Call::whole));
}

class Rings : public Scene {};
INSTANTIATE_TEST_SUITE_P(, Rings, testing::Values(Variant{"mlx5", kVersion2}), name_variant);

TEST_P(Rings, HundredsOfLinksFitUnderTheUsualLockLimitAndTransfersStillMove) {
  Node& server = node({.adapter = "rings=1,lock_limit=8M", .options = "pinned_limit=7M"});
  server.engine().heap().budget().cap(6 * kMiB);  // As it finds from RLIMIT_MEMLOCK.
  Node& clients = node();
  std::vector<Pair> pairs;
  while (pairs.size() < 300) pairs.push_back(connect(clients, server));
  EXPECT_EQ(pairs.back().server.peer->session()->link()->window().limit(), 16U);
  succeed(transfer(pairs.back().client, pairs.back().server, 8 * kMiB, 8 * kMiB));
  EXPECT_EQ(server.count(Counter::pinned_limit_bytes), 6 * kMiB) << "the kernel refused something";
}

TEST_P(Rings, IdleMemoryGivesWayBeforeARingShrinks) {
  Node& server = node({.adapter = "rings=1,lock_limit=5M", .options = "pinned_limit=5M"});
  Node& clients = node();
  const Pair first = connect(clients, server);
  const Layout pooled = Layout{kLarge}.in(Layout::Memory::pooled);
  succeed(transfer(first.server, first.client, pooled, kLarge));
  const std::uint64_t with_slab = server.count(Counter::pinned_bytes);
  while (server.count(Counter::pinned_bytes) >= with_slab) {
    const verbs::SendLimits limits =
        connect(clients, server).server.peer->session()->link()->queue_pair().limits();
    ASSERT_EQ(limits.depth, 64U);
    ASSERT_EQ(limits.inline_bytes, 256U);
  }
}

class UnlikeAdapters : public Scene {};
INSTANTIATE_TEST_SUITE_P(, UnlikeAdapters, testing::Values(Variant{"mlx5", kVersion2}),
                         name_variant);

TEST_P(UnlikeAdapters, EachSendsToAnMlx5OnRoce) {
  Node& server = node({.adapter = "link_layer=ethernet", .options = ""});
  for (const char* other : {"profile=bnxt_re", "profile=irdma", "profile=rxe"}) {
    exchange(connect(node({.adapter = other, .options = ""}), server));
  }
}

}  // namespace
}  // namespace sluice::simulation
