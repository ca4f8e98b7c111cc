// Stopped, flooding and departed peers beside a healthy one, which must not pay for them.
#include <algorithm>

#include "test/protocol/scene.hpp"

namespace sluice::simulation {
namespace {

class Fairness : public Scene {
 protected:
  static constexpr Duration kPeerTimeout = 10s;  // The default.

  Node& node_with(const std::string& options) { return node({.adapter = "", .options = options}); }

  // With receives of its own each link pins 320 KiB, which is not what these cases are about.
  Node& server_with(std::size_t pinned_bytes, std::size_t links) {
    const bool own_receives = stock() || !shares_receives();
    return node_with(
        text("pinned_limit={}", pinned_bytes + (own_receives ? links * 384 * kKiB : 0)));
  }

  std::vector<Pair> connect_many(Node& client, Node& server, std::size_t count) {
    std::vector<Pair> pairs;
    while (pairs.size() < count) pairs.push_back(connect(client, server));
    return pairs;
  }

  // The client announces a message on each connection and is stopped. The server then grants them.
  Ops stop_after_announcing(const std::vector<Pair>& pairs, std::size_t bytes) {
    for (const Pair& pair : pairs) send(pair.client, 1, bytes);
    cluster.settle();
    pairs.front().client.node.stop();
    Ops receives;
    for (const Pair& pair : pairs) {
      receives.push_back(&receive(pair.server, 1, bytes));
      cluster.settle();
    }
    return receives;
  }
};
INSTANTIATE_TEST_SUITE_P(, Fairness, testing::ValuesIn(every_profile_and_dialect()), name_variant);

// A stock peer's grant cannot be made smaller.
using NativeFairness = Fairness;
INSTANTIATE_TEST_SUITE_P(, NativeFairness,
                         testing::Values(Variant{"mlx5", kVersion2}, Variant{"tavor", kVersion2},
                                         Variant{"cxgb4", kVersion2}, Variant{"rxe", kVersion2},
                                         Variant{"mlx5", kVersion1}),
                         name_variant);

TEST_P(Fairness, AStoppedClientLeavesSendBuffersToOthers) {
  Node& server = server_with(6 * kMiB, 9);
  const Pair healthy = connect(node(), server);
  Node& stopped = node();
  const std::vector<Pair> pairs = connect_many(stopped, server, 8);
  stopped.stop();
  for (const Pair& pair : pairs) {
    for (int i = 0; i < 32; ++i) send(pair.server, 1, 16'000);
    cluster.settle();
  }
  succeed(transfer(healthy.server, healthy.client, 8000, 8000), 10ms);

  stopped.resume();
  for (const Pair& pair : pairs) {
    for (int i = 0; i < 32; ++i) receive(pair.client, 1, 16'000);
  }
  succeed_all();
}

TEST_P(Fairness, TimeThatAServerSpendsStoppedIsNoWaitForMemory) {
  Node& server = node_with("pinned_limit=4M");
  const Pair waiter = connect(node_with("dialect=stock"), server);
  const Pair holder = connect(node_with("dialect=stock"), server);
  stop_after_announcing({holder}, 1500 * kKiB);
  transfer(waiter.client, waiter.server, 1500 * kKiB, 1500 * kKiB);
  cluster.run_for(100ms);
  ASSERT_GT(server.count(Counter::memory_waits), 0U);

  faults.stop(server, 2 * kPeerTimeout);
  cluster.run_for((2 * kPeerTimeout) + 100ms);
  holder.client.node.resume();
  succeed_all();
}

TEST_P(Fairness, ARequestDoesNotWaitBehindAnotherClientsFlood) {
  Node& server = node();
  const Pair flooder = connect(node(), server);
  const Pair other = connect(node(), server);
  server.takes_unexpected = false;
  Ops flood;
  for (int i = 0; i < 200; ++i) flood.push_back(&send_unexpected(flooder.client, 100));
  cluster.settle();
  const Op& request = send_unexpected(other.client, 100);
  cluster.settle();

  server.takes_unexpected = true;
  ASSERT_TRUE(cluster.run_until([&] { return request.delivered; }, 1s));
  EXPECT_EQ(std::ranges::count_if(flood, &Op::delivered), 1);
  cluster.settle();
  EXPECT_TRUE(std::ranges::all_of(flood, &Op::delivered));
}

TEST_P(NativeFairness, StoppedClientsLeaveLockableMemoryToOthers) {
  // However short a step is, it pins a page or two.
  Node& server = server_with((3 * kMiB) + (16 * 2 * growth_of_a_page()), 17);
  const Pair healthy = connect(node(), server);
  Node& stopped = node();
  stop_after_announcing(connect_many(stopped, server, 16), shares_receives() ? kLarge : kMiB);
  succeed(transfer(healthy.client, healthy.server, kLarge, kLarge), 10ms);

  cluster.run_for(2 * kPeerTimeout);
  stopped.resume();
  succeed_all();
}

TEST_P(NativeFairness, APeerThatIsAloneIsGrantedAnEighthOfTheLimit) {
  Node& server = node_with("pinned_limit=8M,memory_windows=off");
  const Pair pair = connect(node(), server);
  const std::uint64_t before = server.count(Counter::pinned_bytes);
  stop_after_announcing({pair}, 2 * kMiB);
  const std::uint64_t pinned = server.count(Counter::pinned_bytes) - before;
  EXPECT_GE(pinned, kMiB);
  EXPECT_LE(pinned, kMiB + (2 * memory::page_bytes()));  // Two steps, neither of them aligned.
}

TEST_P(Fairness, AsALastResortTheLongestSilentHolderOfMemoryLosesItsConnection) {
  Node& server = node_with("pinned_limit=8M");
  const Pair healthy = connect(node_with("dialect=stock"), server);
  const std::vector<Pair> pairs = connect_many(node_with("dialect=stock"), server, 2);
  const Ops held = stop_after_announcing(pairs, 2 * kMiB);
  cluster.run_for(3 * kPeerTimeout);
  ASSERT_TRUE(std::ranges::all_of(held, &Op::open)) << "nobody needs their memory yet";

  const Ops waiting = transfer(healthy.client, healthy.server, 2 * kMiB, 2 * kMiB);
  cluster.run_for(kPeerTimeout - 1s);
  ASSERT_TRUE(held[0]->open() && waiting[1]->open());
  held[0]->end->call.excuse();
  succeed(waiting, 2s);
  EXPECT_TRUE(is_connection_error(*held[0]));
  pairs[1].client.node.resume();
  succeed({held[1]});
}

TEST_P(Fairness, WhatDepartedClientsLeaveBehindIsBounded) {
  Node& server = node_with("unexpected_limit=1M,unclaimed_limit=1M");
  Node& client = node();
  const auto visit = [&](bool expected, int messages) -> const Op& {
    Address& to = client.look_up(server);
    const Op* last = nullptr;
    while (messages-- > 0) last = expected ? &send(to, 1, 16'000) : &send_unexpected(to, 16'000);
    cluster.run_for(1ms);
    client.drop(to);
    cluster.run_for(600ms);
    return *last;
  };
  server.takes_unexpected = false;
  const Op& early = visit(false, 1);
  for (int i = 0; i < 20; ++i) visit(false, 16);
  const Op& late = visit(false, 1);
  EXPECT_LE(server.count(Counter::backlog_bytes), 3 * kMiB);

  server.takes_unexpected = true;
  cluster.run_for(3 * kPeerTimeout);
  EXPECT_TRUE(early.delivered && late.delivered) << "only those who flooded lose messages";
  server.check_as_new();
}

// How many buffers of 1 MiB pin so much. Each may reach into one page more.
std::uint64_t mebibytes_pinning(std::uint64_t pinned_bytes) {
  const std::size_t each = kMiB + memory::page_bytes();
  return (pinned_bytes + each - 1) / each;
}

using Incast = Fairness;
INSTANTIATE_TEST_SUITE_P(, Incast,
                         testing::Values(Variant{"mlx5", kVersion2}, Variant{"mlx5", kStock}),
                         name_variant);

// Each connection wants 1 MiB, and together they want more than the budget.
TEST_P(Incast, GrantsStayWithinTheirBudgetAndThoseOfSilentPeersStopCounting) {
  constexpr std::size_t kBudget = protocol::GrantBudget::kLimitBytes;
  Node& server = node_with("pinned_limit=1024M,memory_windows=off");
  const Pair healthy = connect(node(), server);
  Node& stopped = node();
  const std::vector<Pair> pairs = connect_many(stopped, server, (kBudget / kMiB) + 8);
  for (const Pair& pair : pairs) send(pair.client, 1, kMiB);
  cluster.settle();
  stopped.stop();
  const std::uint64_t before = server.count(Counter::pinned_bytes);
  const auto granted_mib = [&] {
    return mebibytes_pinning(server.count(Counter::pinned_bytes) - before);
  };
  for (const Pair& pair : pairs) receive(pair.server, 1, kMiB);
  cluster.settle();
  EXPECT_EQ(granted_mib(), kBudget / kMiB);

  Op& next_in_turn = cluster.ledger().ops().at(cluster.ledger().ops().size() - 8);
  cancel(next_in_turn);
  succeed(transfer(healthy.client, healthy.server, kLarge, kLarge), 50ms);
  EXPECT_EQ(granted_mib(), pairs.size() - 1);
  EXPECT_EQ(next_in_turn.outcome, Errc::cancelled);
  stopped.resume();
  await({&cluster.ledger().ops().at(next_in_turn.number + 7)});
}

TEST_P(Incast, EachPortHasABudgetOfItsOwn) {
  constexpr std::size_t kBudget = protocol::GrantBudget::kLimitBytes;
  Node& server =
      node({.adapter = "ports=2", .options = "pinned_limit=1024M,memory_windows=off,rails=1"});
  Node& stopped = node();
  std::vector<Pair> pairs;
  for (const std::size_t port : {0UL, 1UL}) {
    server.chosen_port = port;
    for (const Pair& pair : connect_many(stopped, server, (kBudget / kMiB) + 8)) {
      pairs.push_back(pair);
      send(pair.client, 1, kMiB);
    }
  }
  cluster.settle();
  stopped.stop();
  const std::uint64_t before = server.count(Counter::pinned_bytes);
  for (const Pair& pair : pairs) receive(pair.server, 1, kMiB);
  cluster.settle();
  EXPECT_EQ(mebibytes_pinning(server.count(Counter::pinned_bytes) - before), 2 * kBudget / kMiB);
  stopped.resume();
  succeed_all();
}

}  // namespace
}  // namespace sluice::simulation
