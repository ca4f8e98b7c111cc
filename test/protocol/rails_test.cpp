// Sessions with several rails. The ports have rates, and time is virtual, so every figure is exact.
#include <algorithm>
#include <deque>

#include "test/protocol/scene.hpp"

namespace sluice::simulation {
namespace {

using State = session::RailReport::State;
using RailFault = Faults::RailFault;

class Rails : public Scene {
 protected:
  static constexpr const char* kTwoCables = "devices=2,fabrics=1+2,rates=40";
  static constexpr double kOneCable = 40;
  static constexpr std::array<Plug, 2> kPlugs{{{0, 1}, {1, 1}}};

  struct Flow {
    double megabits_per_second = 0;
    Duration longest_stall{};
  };

  Pair connect_by(const char* adapter, const char* options = "") {
    return connect({.adapter = adapter, .options = options});
  }

  // Keeps so many large transfers open from the client to the server.
  Flow stream(const Pair& pair, Duration time, std::size_t open = 8) {
    const Instant began = cluster.now();
    Instant moved = began;
    Flow flow;
    std::size_t bytes = 0;
    while (cluster.now() < began + time) {
      while (open_.size() < open)
        open_.push_back(transfer(pair.client, pair.server, kLarge, kLarge));
      const auto is_over = [](const Ops& ops) { return !ops[0]->open() && !ops[1]->open(); };
      if (!cluster.run_until([&] { return std::ranges::any_of(open_, is_over); }, 20s)) {
        throw std::runtime_error{"the stream has stopped"};
      }
      const auto over = std::ranges::find_if(open_, is_over);
      succeed(*over);
      open_.erase(over);
      bytes += kLarge;
      flow.longest_stall =
          std::max(flow.longest_stall, cluster.now() - std::exchange(moved, cluster.now()));
    }
    flow.megabits_per_second =
        8e-6 * static_cast<double>(bytes) / std::chrono::duration<double>{moved - began}.count();
    return flow;
  }

  double steady_rate(const Pair& pair, std::size_t open = 8) {
    stream(pair, 1s, open);
    return stream(pair, 2s, open).megabits_per_second;
  }

  static std::vector<session::RailReport> rails_of(const Address& address) {
    return address.node.rails(*address.end);
  }
  static long carrying(const Address& address) {
    return std::ranges::count_if(rails_of(address),
                                 [](const auto& rail) { return rail.state <= State::serving; });
  }

  void TearDown() override {
    for (const Ops& ops : open_) succeed(ops, 20s);
    Scene::TearDown();
  }

  // At either end of either cable, each time after the last has healed.
  void lose_each_rail(RailFault fault, Duration longest_stall) {
    const Pair pair = connect_by(kTwoCables);
    stream(pair, 1s);
    for (Node* node : {&pair.client.node, &pair.server.node}) {
      for (const Plug plug : kPlugs) {
        SCOPED_TRACE(text("{}, device {}", node->name(), plug.device));
        faults.lose_rail(*node, plug, fault, 3s);
        EXPECT_LT(stream(pair, 3s).longest_stall, longest_stall);
        EXPECT_EQ(carrying(pair.client), 1);
        cluster.run_for(9s);
        stream(pair, 500ms);
        cluster.run_for(7s);
        stream(pair, 500ms);
        EXPECT_EQ(carrying(pair.client), 2);
      }
    }
    EXPECT_EQ(pair.server.node.count(Counter::connects), 1U);
  }

 private:
  std::deque<Ops> open_;
};
INSTANTIATE_TEST_SUITE_P(, Rails,
                         testing::Values(Variant{"mlx5", kVersion2}, Variant{"rxe", kVersion2}),
                         name_variant);

TEST_P(Rails, TwoEqualCablesCarryTwiceAsMuch) {
  EXPECT_GT(steady_rate(connect_by(kTwoCables)), 1.85 * kOneCable);
}

TEST_P(Rails, ALoneTransferIsCut) {
  EXPECT_GT(steady_rate(connect_by(kTwoCables), 1), 1.5 * kOneCable);
}

// A copy would fault on a bad buffer, where a registration gives an error.
TEST_P(Rails, TheChunksOfALongBufferAreNotCopied) {
  const Pair pair = connect_by(kTwoCables);
  for (int round = 0; round < 3; ++round)
    succeed(transfer(pair.client, pair.server, kMiB, kMiB), 2s);
  EXPECT_EQ(carrying(pair.client), 2);
  for (Node* each : {&pair.client.node, &pair.server.node})
    EXPECT_EQ(each->count(Counter::copied_bytes), 0U);
}

TEST_P(Rails, FourPortsOfOneCardCarryFourTimesAsMuch) {
  EXPECT_GT(steady_rate(connect_by("ports=4,rates=40")), 3.6 * kOneCable);
}

TEST_P(Rails, ASlowSecondCableCarriesItsShare) {
  EXPECT_GT(steady_rate(connect_by("devices=2,rates=40+10")), 0.9 * 50);
}

TEST_P(Rails, ASlowFirstCableCarriesItsShare) {
  const Pair pair = connect_by("devices=2,rates=10+40");
  stream(pair, 1s);  // The first transfers were placed before there was a second rail.
  EXPECT_GT(steady_rate(pair), 0.9 * 50);
}

TEST_P(Rails, ACrawlingFirstCableHoldsUpNoRequests) {
  const Pair pair = connect_by("devices=2,rates=3+40");
  stream(pair, 6s);  // The first transfers were placed before there was a second rail.
  EXPECT_GT(stream(pair, 6s).megabits_per_second, 0.9 * kOneCable);
}

TEST_P(Rails, ASlowManagementPortIsNotUsed) {
  const Pair pair = connect_by("devices=3,speeds=100+1+25,rates=40");
  stream(pair, 1s);
  EXPECT_EQ(rails_of(pair.client).size(), 2U);
  EXPECT_EQ(carrying(pair.client), 2);
}

TEST_P(Rails, OnePortUsesBothOfThePeers) {
  Node& server = node({.adapter = "devices=2,rates=40", .options = ""});
  const Pair pair = connect(node(), server);
  EXPECT_GT(steady_rate({pair.server, pair.client}), 1.85 * kOneCable);
}

TEST_P(Rails, PortsThatAreCabledAcrossFindEachOther) {
  Node& server = node({.adapter = "devices=3,fabrics=1+3+2,rates=40", .options = ""});
  const Pair pair =
      connect(node({.adapter = "devices=3,fabrics=1+2+3,rates=40", .options = ""}), server);
  stream(pair, 3s);
  EXPECT_EQ(carrying(pair.client), 3);
}

TEST_P(Rails, EitherEndCanLimitThem) {
  for (const auto& [at_client, at_server, wanted] : {std::tuple{"rails=2", "", 2U},
                                                     {"", "rails=3", 3U},
                                                     {"", "rails=1", 1U},
                                                     {"ib_port=1", "ib_port=1", 1U}}) {
    Node& server = node({.adapter = "ports=4", .options = at_server});
    const Pair pair = connect(node({.adapter = "ports=4", .options = at_client}), server);
    succeed(transfer(pair.client, pair.server, kLarge, kLarge));
    cluster.run_for(1s);
    EXPECT_EQ(server.adapter_counts().qps, wanted) << at_client << at_server;
  }
}

TEST_P(Rails, AnOlderPeerHasOne) {
  for (const Settings& older :
       {Settings{kTwoCables, "dialect=stock"}, Settings{kTwoCables, "", false, kVersion1}}) {
    Node& server = node(older);
    const Pair pair = connect(node({.adapter = kTwoCables, .options = ""}), server);
    exchange(pair);
    succeed(transfer(pair.client, pair.server, kLarge, kLarge));
    cluster.run_for(1s);
    EXPECT_EQ(server.adapter_counts().qps, 1U);
  }
}

TEST_P(Rails, OnlyBulkTrafficHoldsFurtherQueuePairs) {
  const Pair pair = connect_by(kTwoCables);
  const auto queue_pairs_after = [&](Duration time) {
    cluster.run_for(time);
    return pair.server.node.adapter_counts().qps;
  };
  exchange(pair);
  EXPECT_EQ(queue_pairs_after(1s), 1U);
  succeed(transfer(pair.server, pair.client, kLarge, kLarge));
  EXPECT_EQ(queue_pairs_after(1s), 2U);
  EXPECT_EQ(queue_pairs_after(is("rxe") ? 15s : 11s), 1U);
  for (Node* each : {&pair.client.node, &pair.server.node})
    EXPECT_EQ(each->count(Counter::failovers), 0U);
}

TEST_P(Rails, FourAdaptersShareEightMebibytes) {
  const Pair pair = connect_by("devices=4,rates=40,lock_limit=8M", "pinned_limit=8M");
  // The queues take some of the lock limit, which leaves enough for three rails.
  EXPECT_GT(steady_rate(pair), 0.95 * 3 * kOneCable);
}

TEST_P(Rails, APortThatGoesDownIsLeftAtOnce) { lose_each_rail(RailFault::port_down, 500ms); }
TEST_P(Rails, ACableThatFallsSilentIsLeftSoon) { lose_each_rail(RailFault::cable_cut, 2s); }

TEST_P(Rails, ACableThatReturnsCarriesItsShareWithinTenSeconds) {
  const Pair pair = connect_by("devices=2,fabrics=1+2,rates=10");
  stream(pair, 1s);
  faults.lose_rail(pair.server.node, kPlugs[0], RailFault::port_down, 12s);
  stream(pair, 12s + 8s);
  EXPECT_GT(stream(pair, 2s).megabits_per_second, 1.8 * 10);
}

TEST_P(Rails, AnAdapterThatStopsRetryingIsLeftSoon) {
  const Pair pair = connect_by(kTwoCables);
  stream(pair, 1s);
  faults.stall_queue_pairs(pair.client.node);
  // A beat more than for a silent cable, since the peer's last messages still arrive.
  EXPECT_LT(stream(pair, 3s).longest_stall, 2500ms);
}

TEST_P(Rails, ACableThatFlapsDoesNotPullTrafficBack) {
  const Pair pair = connect_by("devices=2,fabrics=1+2,rates=10");
  stream(pair, 1s);
  for (int second = 0; second < 24; ++second) {
    cluster.after(second * 1s, [&] {
      faults.lose_rail(pair.server.node, kPlugs[0], RailFault::port_down, 500ms);
    });
  }
  EXPECT_GT(stream(pair, 24s).megabits_per_second, 0.8 * 10);
  EXPECT_EQ(pair.client.node.count(Counter::failovers), 1U);
}

TEST_P(Rails, BothAreOutAndOnlyOneReturns) {
  for (const RailFault fault : {RailFault::port_down, RailFault::cable_cut}) {
    for (const std::size_t returning : {0UL, 1UL}) {
      const Pair pair = connect_by(kTwoCables);
      exchange(pair);
      const Ops ops = transfer(pair.client, pair.server, kLarge, kLarge);
      move_bytes(50'000);
      faults.lose_rail(pair.server.node, kPlugs.at(returning), fault, 3s);
      faults.lose_rail(pair.server.node, kPlugs.at(1 - returning), fault, 100s);
      succeed(ops, 3s + 2s);
      EXPECT_EQ(pair.server.node.count(Counter::connects), 1U);
    }
  }
}

TEST_P(Rails, FourOfOneFabricAreOutAndAnyOneReturns) {
  for (std::uint32_t returning = 0; returning < 4; ++returning) {
    const Pair pair = connect_by("devices=4");
    succeed(transfer(pair.client, pair.server, kLarge, kLarge));
    cluster.run_for(1s);
    for (std::uint32_t device = 0; device < 4; ++device) {
      for (Node* node : {&pair.client.node, &pair.server.node})
        faults.lose_rail(*node, {device, 1}, RailFault::cable_cut, device == returning ? 3s : 100s);
    }
    succeed(transfer(pair.client, pair.server, kLarge, kLarge), 10s);
  }
}

TEST_P(Rails, ASendThatWaitedLongStillUsesBoth) {
  const Pair pair = connect_by(kTwoCables);
  const Op& waiting = send(pair.client, 1, 8 * kMiB);
  cluster.run_for(15s);
  EXPECT_EQ(carrying(pair.client), 1);
  succeed({&waiting, &receive(pair.server, 1, 8 * kMiB)}, 3s);
  EXPECT_EQ(carrying(pair.client), 2);
}

TEST_P(Rails, APeerWithOnlySmallRequestsFailsOverToo) {
  const Pair pair = connect_by(kTwoCables);
  exchange(pair);
  faults.lose_rail(pair.server.node, kPlugs[0], RailFault::cable_cut, 100s);
  succeed({&send(pair.client, 5, 100), &receive(pair.server, 5, 100)}, 1s);
}

TEST_P(Rails, AndToAPortThatCameUpAfterItHadConnected) {
  Node& server = node({.adapter = kTwoCables, .options = ""});
  faults.lose_rail(server, kPlugs[1], RailFault::port_down, 2s);
  const Pair pair = connect(node({.adapter = kTwoCables, .options = ""}), server);
  exchange(pair);
  cluster.run_for(25s);
  faults.lose_rail(server, kPlugs[0], RailFault::cable_cut, 100s);
  succeed({&send(pair.client, 5, 100), &receive(pair.server, 5, 100)}, 1s);
}

TEST_P(Rails, AndFromAPortThatCameUpAfterItHadConnected) {
  Node& client = node({.adapter = kTwoCables, .options = ""});
  faults.lose_rail(client, kPlugs[1], RailFault::port_down, 2s);
  const Pair pair = connect(client, node({.adapter = kTwoCables, .options = ""}));
  exchange(pair);
  cluster.run_for(25s);
  faults.lose_rail(client, kPlugs[0], RailFault::cable_cut, 100s);
  succeed({&send(pair.client, 5, 100), &receive(pair.server, 5, 100)}, 1s);
}

TEST_P(Rails, APortThatWentDownWhileAllWasQuietIsNotDialled) {
  const Pair pair = connect_by(kTwoCables);
  exchange(pair);
  faults.lose_rail(pair.client.node, kPlugs[1], RailFault::port_down, 100s);
  cluster.run_for(40s);
  stream(pair, 500ms);
  const auto rails = rails_of(pair.client);
  EXPECT_EQ(rails.front().ports.ours, rails.back().ports.ours);  // They are sorted.
}

// Its writes on the side rail are under way when the abort overtakes them.
TEST_P(Rails, ACancelledSendEndsAloneAndCostsNoFailover) {
  const Pair pair = connect_by(kTwoCables);
  stream(pair, 500ms, 1);
  const Op& unwanted = send(pair.client, 5, 16 * kLarge);
  const Op& counterpart = receive(pair.server, 5, 16 * kLarge);
  move_bytes(kLarge);
  cancel(unwanted);
  await({&unwanted, &counterpart});
  EXPECT_EQ(counterpart.outcome, Errc::cancelled);
  EXPECT_GT(steady_rate(pair), 1.85 * kOneCable);
  EXPECT_EQ(pair.client.node.count(Counter::failovers), 0U);
}

}  // namespace
}  // namespace sluice::simulation
