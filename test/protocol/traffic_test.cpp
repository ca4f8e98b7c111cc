// Heavy and awkward traffic, through send queues of every depth.
#include <algorithm>

#include "test/protocol/scene.hpp"

namespace sluice::simulation {
namespace {

using Memory = Layout::Memory;

class Traffic : public Scene {
 protected:
  // Messages of both kinds, both ways, with all their requests waiting at once.
  void run_mixed_load(const Pair& pair) {
    const Layout scattered = Layout::list(40, 1000).in(Memory::pooled);
    for (int round = 0; round < 10; ++round) {
      for (const Layout& layout : {Layout{30}, scattered, Layout{3000}, Layout{200}}) {
        transfer(pair.client, pair.server, layout, layout);
        transfer(pair.server, pair.client, layout, layout);
      }
    }
    succeed_all();
  }
};
INSTANTIATE_TEST_SUITE_P(, Traffic, testing::ValuesIn(every_profile_dialect_and_queue()),
                         name_variant);

// The full crowd, which takes long, meets the adapter on which the stock method died.
TEST_P(Traffic, ManyClientsReadAndWriteScatteredFlows) {
  cluster.fabric().set_delay(100us);
  Node& server = node();
  std::vector<Pair> pairs;
  for (int left = is("tavor") ? 32 : 4; left > 0; --left) pairs.push_back(connect(node(), server));

  const Layout scattered = Layout::list(64, kLarge / 64);
  for (const bool reading : {true, false}) {
    for (const Pair& pair : pairs) {
      for (int flow = 0; flow < 8; ++flow) {
        reading ? transfer(pair.server, pair.client, kLarge, scattered)
                : transfer(pair.client, pair.server, scattered, kLarge);
      }
    }
    succeed_all();
  }
  EXPECT_EQ(server.adapter_counts().refusals, 0U);
  // Each flow is one range, which takes few requests: a deep queue may never fill.
  if (GetParam().send_queue < 70) {
    EXPECT_GT(server.count(Counter::deferred_posts), 0U);
  }
}

TEST_P(Traffic, SharedBuffersGoBackBetweenMessagesAndNotAheadOfAnAnswer) {
  const Pair pair = connect();
  Node& server = pair.server.node;
  protocol::Engine& engine = server.engine();
  if (!engine.peers().begin()->session()->link()->queue_pair().shares_receives())
    GTEST_SKIP() << "each link has buffers of its own";
  const auto posted = [&] { return server.adapter_counts().receive_posts; };
  const auto poll = [&] {
    const bool found = engine.poll();
    engine.settle();
    return found;
  };
  cluster.settle();
  server.stop();  // Only this test polls it.
  const std::uint64_t at_first = posted();
  for (int message = 0; message < 32; ++message) {
    send_unexpected(pair.client, 100);
    cluster.settle();
    const std::uint64_t before = posted();
    ASSERT_TRUE(poll());
    EXPECT_EQ(posted(), before);
    while (poll()) cluster.settle();
  }
  EXPECT_GE(posted() - at_first, 32U);
}

// Together the clients hold several times the credits that the shared queue has buffers at first.
TEST_P(Traffic, ASteadyCrowdFindsItsReceiverReady) {
  Node& server = node();
  std::vector<Pair> pairs;
  for (int left = 16; left > 0; --left) pairs.push_back(connect(node(), server));
  const auto unready_in = [&](int rounds) {
    std::uint64_t events = 0;
    for (const Pair& pair : pairs) events -= pair.client.node.adapter_counts().rnr_events;
    for (; rounds > 0; --rounds) {
      for (const Pair& pair : pairs) {
        for (int i = 0; i < 16; ++i) transfer(pair.client, pair.server, 3000, 3000);
      }
      succeed_all();
    }
    for (const Pair& pair : pairs) events += pair.client.node.adapter_counts().rnr_events;
    return events;
  };
  unready_in(4);
  EXPECT_EQ(unready_in(4), 0U);
}

TEST_P(Traffic, MakesASmallerSendQueueIfItMust) {
  const Pair pair = connect({.adapter = "", .options = "send_window=1000"});
  run_mixed_load(pair);
  EXPECT_LE(pair.client.node.count(Counter::peak_window), std::bit_ceil(GetParam().send_queue));
}

TEST_P(Traffic, BacksOffFromAQueueThatHoldsLessThanItGranted) {
  const Pair pair = connect({.adapter = "true_send_queue=2", .options = ""});
  run_mixed_load(pair);
  EXPECT_EQ(pair.client.node.adapter_counts().refusals > 0, GetParam().send_queue > 2);
}

TEST_P(Traffic, SurvivesEverySeventhPostBeingRefused) {
  const Pair pair = connect({.adapter = "refuse_every=7", .options = ""});
  run_mixed_load(pair);
  EXPECT_GT(pair.client.node.adapter_counts().refusals, 5U);
}

TEST_P(Traffic, RepostsWithFewerPiecesAndNoInlineData) {
  const Pair pair = connect({.adapter = "true_sge=1,true_inline=0", .options = ""});
  run_mixed_load(pair);
  EXPECT_GT(pair.client.node.adapter_counts().refusals, 0U);
}

TEST_P(Traffic, ARefusedSendWithInvalidateGoesAsAPlainSend) {
  const Pair pair = connect({.adapter = "true_invalidate=0", .options = ""});
  const Layout pooled = Layout{kLarge}.in(Layout::Memory::pooled);
  succeed(transfer(pair.client, pair.server, pooled, pooled));
  EXPECT_EQ(pair.client.node.adapter_counts().refusals > 0, has_windows() && !stock());
}

TEST_P(Traffic, ARefusedInlineSendGetsABufferThoughLaterSendsWantThemAll) {
  Node& server = node();
  Address& to = node({.adapter = "true_inline=0", .options = "pinned_limit=768K"}).look_up(server);
  send_unexpected(to, 8);
  const Op* last = nullptr;
  for (int i = 0; i < 12; ++i) last = &send_unexpected(to, 9000);
  EXPECT_TRUE(cluster.run_until([&] { return last->delivered; }, 1s));
}

// The job may have to wait for another thread's.
TEST_P(Traffic, AnAnswerIsNotReportedWhileItsSendAwaitsItsLastJob) {
  const Pair pair =
      connect({.adapter = "send_queue=4", .options = ""});  // Room for the done message.
  Node& client = pair.client.node;
  const Op& answer = receive(pair.client, 1, 8);
  const Ops ops = transfer(pair.client, pair.server, 40'000, 40'000);
  move_bytes(1000);
  client.stop();
  succeed({ops[1]});
  send(pair.server, 1, 8);
  cluster.settle();
  client.resume();
  while (client.step(Node::Activity::poll)) {
  }
  ASSERT_TRUE(answer.operation->finished);
  EXPECT_FALSE(client.step(Node::Activity::report));
  succeed({ops[0], &answer});
}

TEST_P(Traffic, CarriesSizesAtEveryEdge) {
  const Pair pair = connect();
  constexpr std::size_t kEager = wire::kEagerBytes;
  for (const std::size_t bytes : {0UL, 1UL, kEager - 1, kEager, kEager + 1, (16 * kMiB) + 1}) {
    for (const std::size_t spare : {0UL, 20'000UL}) {
      if (bytes > kMiB && spare == 0) continue;
      const Ops ops = transfer(pair.client, pair.server, bytes, bytes + spare);
      succeed(ops);
      EXPECT_EQ(ops[1]->actual_bytes, bytes);
    }
  }
}

TEST_P(Traffic, CarriesListsOfAnyShape) {
  const Pair pair = connect({.adapter = "", .options = "copy_limit=4K"});
  const std::vector<Layout> shapes{Layout::list(10'000, 1), Layout::list(10'000, 7),
                                   Layout{{32 * kKiB, 16}}, Layout{{0, 1, 0, 0, 40'000, 1, 0}},
                                   Layout{{0, 0, 0}}};
  for (const Layout& shape : shapes) {
    const Layout whole{shape.bytes()};
    succeed(transfer(pair.client, pair.server, shape.in(Memory::read_only), whole));
    succeed(transfer(pair.client, pair.server, whole.in(Memory::read_only), shape));
    succeed(transfer(pair.client, pair.server, shape.in(Memory::pooled), shape.in(Memory::pooled)));
  }
}

TEST_P(Traffic, KeepsOneTagInOrderWhateverTheSizes) {
  const Pair pair = connect();
  const std::vector<std::size_t> sizes{100'000, 8, 20'000, 0, 16'000, 50'000, 1, 9, 17'000, 2};
  for (const bool receives_first : {true, false}) {
    Ops receives;
    const auto post_receives = [&] {
      for (std::size_t i = 0; i < sizes.size(); ++i) {
        receives.push_back(&receive(pair.server, 5, 100'000));
      }
    };
    if (receives_first) post_receives();
    for (const std::size_t bytes : sizes) send(pair.client, 5, bytes);
    cluster.settle();
    if (!receives_first) post_receives();
    succeed_all();
    for (std::size_t i = 0; i < sizes.size(); ++i) EXPECT_EQ(receives[i]->actual_bytes, sizes[i]);
  }
}

TEST_P(Traffic, ThousandsOfSendsBeforeAnyReceiveDoNotDeadlock) {
  const Pair pair = connect();
  constexpr wire::Tag kCount = 2000;
  const auto bytes_for = [](wire::Tag tag) { return tag % 20 == 0 ? 17'000UL : 64UL; };
  for (wire::Tag tag = 0; tag < kCount; ++tag) {
    for (Address* side : {&pair.client, &pair.server}) send(*side, tag, bytes_for(tag));
  }
  cluster.settle();
  for (wire::Tag tag = kCount - 1; tag >= 0; --tag) {
    succeed(
        {&receive(pair.client, tag, bytes_for(tag)), &receive(pair.server, tag, bytes_for(tag))});
  }
  succeed_all();
}

TEST_P(Traffic, MessagesThatAreNeverReceivedHoldNothingUp) {
  const Pair pair = connect();
  for (wire::Tag tag = 1000; tag < 1500; ++tag) send(pair.client, tag, 200);
  exchange(pair);
  EXPECT_GT(pair.server.node.count(Counter::backlog_bytes), 500U * 200);
}

// Each buffer is unmapped at its report, and the next is mapped in its place.
TEST_P(Traffic, FreshMappingsAtOneAddressCarryFreshBytes) {
  const Pair pair = connect({.adapter = "", .options = "copy_limit=0"});
  const Layout fresh = Layout{64 * kKiB}.in(Memory::mapped);
  for (int round = 0; round < 20; ++round)
    succeed(transfer(pair.client, pair.server, fresh, fresh));
  EXPECT_EQ(pair.client.node.count(Counter::copied_bytes), 0U);
}

TEST_P(Traffic, WaitsForASideThatIsSlowToBecomeReady) {
  Node& server = node();
  faults.stop(server, 5s);
  const Op& request = send_unexpected(node().look_up(server), 100);
  cluster.run_for(6s);
  EXPECT_TRUE(request.delivered);
  EXPECT_EQ(request.end->node.adapter_counts().ack_timeouts, 0U);
}

TEST_P(Traffic, TheLastMessagesBeforeAFinalizeArrive) {
  const Pair pair = connect();
  Ops receives;
  for (const std::size_t bytes : {kLarge, 9000UL, 10UL, 20UL, 30UL, 40UL, 50UL, 60UL}) {
    receives.push_back(transfer(pair.client, pair.server, bytes, bytes)[1]);
  }
  pair.client.node.finalize();
  succeed(receives);
  EXPECT_TRUE(cluster.run_until([&] { return !pair.client.node.alive(); }, 100ms));
}

TEST_P(Traffic, ASmallMessagePassesWaitingBulkData) {
  const Pair pair = connect({.adapter = "", .options = "bulk_limit=64K"});
  transfer(pair.client, pair.server, 2 * kMiB, 2 * kMiB);
  move_bytes(kLarge);
  const std::uint64_t before = pair.client.node.adapter_counts().bytes_moved;
  const Op& request = send_unexpected(pair.client, 100);
  const std::uint64_t received = pair.server.node.engine().mailroom().unexpected_arrivals();
  while (pair.server.node.engine().mailroom().unexpected_arrivals() == received) {
    ASSERT_TRUE(cluster.step());
    pair.server.node.step(Node::Activity::poll);
  }
  EXPECT_LE(pair.client.node.adapter_counts().bytes_moved - before, 160 * kKiB);
  succeed_all();
  EXPECT_FALSE(request.open());
}

TEST_P(Traffic, PacksABurstOfSmallMessagesForANativePeerOnly) {
  const Pair pair = connect();
  Node& client = pair.client.node;
  const std::uint64_t posts_before = client.adapter_counts().posts;
  for (int i = 0; i < 640; ++i) transfer(pair.client, pair.server, 33, 33);
  succeed_all();
  const std::uint64_t posts = client.adapter_counts().posts - posts_before;
  EXPECT_TRUE(stock() ? posts >= 640 : posts < 64) << posts;
  EXPECT_EQ(client.count(Counter::packed_messages) > 0, !stock());
}

// The queue has seats for the links and few entries to lend, which the first link would like all
// of.
TEST_P(Traffic, LinksTakeTurnsAtACrowdedCompletionQueue) {
  Node& server = node({.adapter = "max_cqe=90,srq=0", .options = "bulk_limit=64M"});
  const Layout many_writes = Layout::list(400, 600).in(Memory::pooled);
  std::vector<Pair> pairs;
  for (int client = 0; client < 3; ++client) pairs.push_back(connect(node(), server));
  ASSERT_EQ(server.adapter_counts().cqs, 1U);

  Ops greedy;
  for (int flow = 0; flow < 20; ++flow) {
    greedy = transfer(pairs[0].server, pairs[0].client, many_writes, many_writes.bytes());
  }
  move_bytes(kLarge);
  for (const Pair& modest : {pairs[1], pairs[2]}) {
    succeed(transfer(modest.server, modest.client, many_writes, many_writes.bytes()));
  }
  EXPECT_TRUE(greedy[1]->open());
  succeed_all();
  // Soft-RoCE's bulk_limit keeps too few writes in flight to crowd it.
  if (GetParam().send_queue == 70 && !is("rxe")) {
    EXPECT_GT(server.count(Counter::completion_queue_wait_ns), 0U);
  }
}

}  // namespace
}  // namespace sluice::simulation
