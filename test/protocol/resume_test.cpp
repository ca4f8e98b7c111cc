// Between two living peers of version 2, a fault of the fabric fails nothing, whenever it strikes.
#include <algorithm>

#include "test/protocol/scene.hpp"

namespace sluice::simulation {
namespace {

class Resume : public Scene {
 protected:
  using Fault = void (Faults::*)(Node&, Duration);

  static constexpr Duration kT = 10s;  // The default.
  static constexpr Duration kReturn = 1500ms;

  // On iWARP the adapter does not give up on a silent path, so only the link's own deadline does.
  static Duration time_to_mend_silence() { return is("cxgb4") ? kT : kReturn; }

  // One tag for all sizes, so that a message which is lost, doubled or overtaken shows.
  static Ops begin_traffic(const Pair& pair) {
    Ops ops;
    for (const Pair& way : {pair, Pair{pair.server, pair.client}}) {
      ops.push_back(&send_unexpected(way.client, 300));
      for (const Layout& layout : {Layout{20'000}, Layout{50}, Layout{3000}, Layout{0}}) {
        for (const Op* op : transfer(way.client, way.server, layout, layout)) ops.push_back(op);
      }
    }
    return ops;
  }

  static std::array<Node*, 2> nodes_of(const Pair& pair) {
    return {&pair.client.node, &pair.server.node};
  }

  // A small send is reported before it has arrived.
  static bool is_done(const Op* op) {
    return !op->open() &&
           (op->kind == protocol::Kind::receive || !op->succeeded() || op->delivered);
  }

  // Calls `action` after 0, 1, 2... steps of what `start` begins, until that is over before it.
  void at_every_step(const std::function<Ops()>& start, const std::function<void(Ops&)>& action) {
    for (std::uint64_t steps = 0; !HasFailure(); ++steps) {
      SCOPED_TRACE(text("after {} steps", steps));
      Ops ops = start();
      const std::uint64_t goal = cluster.steps() + steps;
      const auto over = [&] { return std::ranges::all_of(ops, is_done); };
      ASSERT_TRUE(cluster.run_until([&] { return cluster.steps() >= goal || over(); }, kT));
      if (over()) {
        EXPECT_GT(steps, 20U);
        return succeed(ops);
      }
      action(ops);
    }
  }

  void deliver(const Ops& ops, Duration patience) {
    EXPECT_TRUE(cluster.run_until([&] { return std::ranges::all_of(ops, is_done); }, patience));
    succeed(ops, {});
  }

  void greet_both_ways(const Pair& pair, Duration patience) {
    deliver({&send_unexpected(pair.client, 10), &send_unexpected(pair.server, 10)}, patience);
  }

  // Strikes each end in turn, at every step. Returns how often the client has resumed.
  std::uint64_t ride_out(Fault fault, Duration time, Duration recovery = kReturn,
                         const char* options = "") {
    const Pair pair = connect({.adapter = "", .options = options});
    for (Node* victim : nodes_of(pair)) {
      at_every_step([&] { return begin_traffic(pair); },
                    [&](Ops& ops) {
                      const Instant back = cluster.now() + time;
                      (faults.*fault)(*victim, time);
                      deliver(ops, time + recovery);
                      if (cluster.now() < back) cluster.run_for(back - cluster.now());
                      greet_both_ways(pair, back + recovery - cluster.now());
                    });
    }
    expect_same_session(pair);
    return pair.client.node.count(Counter::resumes);
  }

  // Those of a node that has died have no outcome.
  void expect_end_of_session(const Ops& ops, Duration patience) {
    await(ops, patience);
    for (const Op* op : ops) {
      EXPECT_TRUE(!op->outcome || op->succeeded() || is_connection_error(*op)) << op->name();
    }
  }

  static void expect_all_released(const Node& node) {
    EXPECT_EQ(node.adapter_counts().qps, 0U);
    for (const Counter held : {Counter::peers, Counter::open_operations, Counter::kept_bytes}) {
      EXPECT_EQ(node.count(held), 0U);
    }
  }

  // One half of a transfer is cancelled while `hinder` keeps the other end out of reach for 3 s.
  void cancel_alone(const std::function<void(Node& other)>& hinder) {
    const Pair pair = connect();
    wire::Tag tag = 100;
    for (const Pair& way : {pair, Pair{pair.server, pair.client}}) {
      for (const std::size_t half : {0UL, 1UL}) {
        const auto start = [&] {
          Ops ops{&send(way.client, ++tag, 20'000), &receive(way.server, tag, 20'000)};
          for (const Op* op : begin_traffic(pair)) ops.push_back(op);
          return ops;
        };
        at_every_step(start, [&](Ops& ops) {
          const Op& unwanted = *ops[half];
          const Op& counterpart = *ops[1 - half];
          const Ops others{ops.begin() + 2, ops.end()};
          if (!unwanted.open()) return deliver(ops, 1s);
          hinder(counterpart.end->node);
          if (unwanted.open()) cancel(unwanted);
          await({&unwanted}, 1s);
          EXPECT_TRUE(unwanted.succeeded() || unwanted.outcome == Errc::cancelled);
          cluster.run_for(3s);
          deliver(others, kReturn);
          if (counterpart.open()) cancel(counterpart);
          await({&counterpart});
          greet_both_ways(pair, kReturn);
        });
      }
    }
    expect_same_session(pair);
  }
};
INSTANTIATE_TEST_SUITE_P(, Resume,
                         testing::Values(Variant{"mlx5", kVersion2}, Variant{"tavor", kVersion2, 4},
                                         Variant{"cxgb4", kVersion2}, Variant{"rxe", kVersion2}),
                         name_variant);

// These take many redials for each step.
class LongOutage : public Resume {};
INSTANTIATE_TEST_SUITE_P(, LongOutage,
                         testing::Values(Variant{"mlx5", kVersion2}, Variant{"cxgb4", kVersion2}),
                         name_variant);

TEST_P(Resume, AQueuePairFails) { EXPECT_GT(ride_out(&Faults::fail_queue_pair, {}), 40U); }

TEST_P(Resume, APortIsDownFor50Ms) { ride_out(&Faults::take_port_down, 50ms); }
TEST_P(Resume, APortIsDownFor3Seconds) { ride_out(&Faults::take_port_down, 3s); }
TEST_P(LongOutage, APortIsDownFor8Seconds) { ride_out(&Faults::take_port_down, 8s); }
TEST_P(LongOutage, APortIsDownFor30SecondsWithATimeoutOf40) {
  ride_out(&Faults::take_port_down, 30s, kReturn, "peer_timeout_ms=40000");
}

TEST_P(Resume, ACableIsCutFor50Ms) { ride_out(&Faults::cut_cable, 50ms); }
TEST_P(Resume, ACableIsCutFor3Seconds) { ride_out(&Faults::cut_cable, 3s); }
TEST_P(LongOutage, ACableIsCutFor8Seconds) { ride_out(&Faults::cut_cable, 8s); }
TEST_P(LongOutage, ACableIsCutFor30SecondsWithATimeoutOf40) {
  ride_out(&Faults::cut_cable, 30s, kReturn, "peer_timeout_ms=40000");
}

TEST_P(Resume, CompletionQueuesFail) {
  EXPECT_GT(ride_out(&Faults::fail_completion_queues, {}), 40U);
}
TEST_P(Resume, ADeviceFails) { EXPECT_GT(ride_out(&Faults::fail_device, {}), 40U); }
TEST_P(Resume, ADeviceIsGoneFor3Seconds) { EXPECT_GT(ride_out(&Faults::remove_device, 3s), 40U); }

// The limit has room for one adapter's buffers only.
TEST_P(Resume, ADeviceFailsWhileAnotherClientStallsInItsHandshake) {
  const std::size_t limit =
      (shares_receives() ? 768 * kKiB : 1536 * kKiB) + (8 * growth_of_a_page());
  Node& server = node({.adapter = "", .options = text("pinned_limit={}", limit)});
  const Pair pair = connect(node(), server);
  Node& staller = node();
  send_unexpected(staller.look_up(server), 24);
  ASSERT_TRUE(cluster.run_until([&] { return server.adapter_counts().qps == 2; }, 1s));
  staller.stop();
  faults.fail_device(server);
  succeed(transfer(pair.client, pair.server, 40'000, 40'000), kReturn);
  EXPECT_EQ(pair.client.node.count(Counter::connects), 1U);
  staller.resume();
}

TEST_P(Resume, AGidMoves) { ride_out(&Faults::move_gid, {}, time_to_mend_silence()); }

TEST_P(Resume, AnAdapterRepeatsASend) { EXPECT_GT(ride_out(&Faults::repeat_a_send, 100ms), 40U); }

TEST_P(Resume, AnAdapterStopsRetrying) {
  EXPECT_GT(ride_out(&Faults::stall_queue_pairs, {}, kT), 40U);
}

// Word of the server's loss cannot reach the client, which must redial before that pause is over.
TEST_P(Resume, AClientsAdapterStopsRetryingWhileTheServerLosesItsEnd) {
  const Pair pair = connect();
  faults.stall_queue_pairs(pair.client.node);
  faults.cut_cable(pair.client.node, 8s);
  const Ops ops = begin_traffic(pair);
  faults.fail_queue_pair(pair.server.node);
  cluster.run_for(8s - 1ms);
  EXPECT_EQ(pair.client.node.count(Counter::lost_links), 1U);
  deliver(ops, kReturn);
  expect_same_session(pair);
}

TEST_P(Resume, AQueuePairFailsAtEveryStepOfAResume) {
  const Pair pair = connect();
  for (Node* first : nodes_of(pair)) {
    for (Node* second : nodes_of(pair)) {
      const auto start = [&] {
        const Ops ops = begin_traffic(pair);
        move_bytes(10'000);
        faults.fail_queue_pair(*first);
        return ops;
      };
      at_every_step(start, [&](Ops& ops) {
        faults.fail_queue_pair(*second);
        deliver(ops, kReturn);
        greet_both_ways(pair, kReturn);
      });
    }
  }
  expect_same_session(pair);
  EXPECT_GT(pair.client.node.count(Counter::replayed_messages), 0U);
}

TEST_P(Resume, AQueuePairFailsAfterEvery50WorkRequestsOrSo) {
  const Pair pair = connect({.adapter = "", .options = "pinned_limit=4M"});
  for (Node* victim : nodes_of(pair)) {
    std::uint64_t due = 0;
    victim->after_step = [&] {
      if (victim->adapter_counts().posts < due) return;
      due = victim->adapter_counts().posts + 40 + cluster.world().random.below(20);
      faults.fail_queue_pair(*victim);
    };
    const std::uint64_t resumes = victim->count(Counter::resumes);
    for (int round = 0; round < 20; ++round) {
      Ops ops = transfer(pair.client, pair.server, kMiB, kMiB);  // It takes several grants.
      for (const Op* op : transfer(pair.server, pair.client, kMiB, kMiB)) ops.push_back(op);
      for (int burst = 0; burst < 10; ++burst) {
        for (const Op* op : begin_traffic(pair)) ops.push_back(op);
      }
      deliver(ops, kT);
    }
    victim->after_step = nullptr;
    EXPECT_GT(victim->count(Counter::resumes) - resumes, 15U);
  }
  expect_same_session(pair);
}

// The connector has no reason of its own to look, and only it can dial.
TEST_P(Resume, OnlyTheAcceptorHasSomethingToSend) {
  const Pair pair = connect();
  for (const Fault fault : {&Faults::cut_cable, &Faults::take_port_down}) {
    for (Node* victim : nodes_of(pair)) {
      for (const Duration time : {50ms, 700ms, 3000ms, 8000ms}) {
        for (const Duration delay : {Duration{}, time / 2, time - 1ms}) {
          SCOPED_TRACE(text("sent {} ms into {} ms", in_ms(delay), in_ms(time)));
          cluster.run_for(2 * kT);
          (faults.*fault)(*victim, time);
          cluster.run_for(delay);
          deliver({&send_unexpected(pair.server, 100)}, time - delay + kReturn);
        }
      }
    }
  }
  expect_same_session(pair);
}

TEST_P(LongOutage, AnOutageBeyondTwiceTheTimeoutEndsTheSession) {
  Node& server = node();
  Address& looked_up = node().look_up(server);
  for (const Fault fault : {&Faults::cut_cable, &Faults::take_port_down}) {
    for (Node* victim : {&looked_up.node, &server}) {
      at_every_step([&] { return begin_traffic(greet(looked_up)); },
                    [&](Ops& ops) {
                      const Instant began = cluster.now();
                      (faults.*fault)(*victim, (2 * kT) + 1s);
                      const Op& waiting = receive(looked_up, 2, 100);
                      expect_end_of_session(ops, 2 * kT);
                      cluster.run_for(began + (2 * kT) - cluster.now());
                      expect_connection_errors({&waiting}, {});
                      for (Node* each : {&looked_up.node, &server}) expect_all_released(*each);
                      cluster.run_for(1100ms);
                    });
    }
  }
  looked_up.node.drop(looked_up);
  cluster.run_for(3 * kT);
  for (Node& each : cluster.nodes()) each.check_as_new();
}

TEST_P(Resume, APeerDiesDuringAnOutage) {
  Node& server = node();
  Node& client = node();
  for (const bool silently : {false, true}) {
    for (Node* victim : {&client, &server}) {
      Node& survivor = victim == &client ? server : client;
      Address* looked_up = &client.look_up(server);
      at_every_step([&] { return begin_traffic(greet(*looked_up)); },
                    [&](Ops& ops) {
                      const Instant began = cluster.now();
                      faults.cut_cable(survivor, 3s);
                      cluster.run_for(1s);
                      victim->kill(silently);
                      expect_end_of_session(ops, (2 * kT) - 1s);
                      cluster.run_for(began + (2 * kT) - cluster.now());
                      expect_all_released(survivor);
                      victim->restart();
                      cluster.run_for(100ms);
                      if (victim == &client) looked_up = &client.look_up(server);
                    });
    }
  }
}

TEST_P(Resume, APeerThatIsKilledDuringAResumeIsMissedAtOnce) {
  Node& server = node();
  Node& client = node();
  for (Node* victim : {&client, &server}) {
    Address* looked_up = &client.look_up(server);
    const auto start = [&] {
      const Ops ops = begin_traffic(greet(*looked_up));
      move_bytes(10'000);
      faults.fail_queue_pair(client);
      return ops;
    };
    at_every_step(start, [&](Ops& ops) {
      const End& accepted = looked_up->end->other();
      // Until the new link has spoken, a closed socket may only be a redial that was given up.
      const bool knowable = victim == &server || server.flows(accepted);
      victim->kill();
      expect_end_of_session(ops, knowable ? 200ms : 2 * kT);
      cluster.run_for(2 * kT);
      victim->restart();
      cluster.run_for(100ms);
      if (victim == &client) looked_up = &client.look_up(server);
    });
  }
}

// The client may then be waiting for the server's count, and its patience for that runs out first.
TEST_P(Resume, AGoodbyeDuringAResumeEndsOnlyThatSession) {
  Node& server = node();
  Node& client = node();
  const Pair bystander = connect(client, node());
  Address& looked_up = client.look_up(server);
  Address* accepted = nullptr;
  const auto start = [&] {
    const Pair pair = greet(looked_up);
    accepted = &pair.server;
    const Ops ops = begin_traffic(pair);
    move_bytes(10'000);
    faults.fail_queue_pair(server);
    return ops;
  };
  at_every_step(start, [&](Ops& ops) {
    client.stop();
    server.stop();
    cluster.run_for(700ms);
    server.resume();
    server.drop(*accepted);
    cluster.run_for(100ms);
    server.stop();
    client.resume();
    cluster.run_for(100ms);
    server.resume();
    cluster.run_for(2 * kT);
    await(ops);
  });
  exchange(bystander);
  EXPECT_EQ(client.count(Counter::adapter_failures), 0U);
}

TEST_P(Resume, AProbeThatIsRefusedDoesNotDelayTheNewsOfADeath) {
  if (is("cxgb4")) GTEST_SKIP() << "its probes are reads";
  const Pair pair = connect(node(), node({.adapter = "true_empty_write=0", .options = ""}));
  const Op& waiting = receive(pair.server, 1, 100);
  pair.client.node.kill(true);
  expect_connection_errors({&waiting}, 2 * kT);
}

// No socket shows this death. The first redial is told that there is no such session.
TEST_P(Resume, ARestartedServerGetsNothingOfTheOldLife) {
  Node& server = node();
  Address& looked_up = node().look_up(server);
  at_every_step([&] { return begin_traffic(greet(looked_up)); },
                [&](Ops& ops) {
                  ops.push_back(&receive(looked_up, 2, 100));
                  server.kill(true);
                  server.restart();
                  const Op& last_request = send_unexpected(looked_up, 100);
                  expect_end_of_session(ops, time_to_mend_silence());
                  EXPECT_TRUE(is_connection_error(*ops.back()));
                  exchange(greet(looked_up));
                  EXPECT_FALSE(last_request.delivered);
                });
}

TEST_P(Resume, ACancelAsAnOutageBeginsEndsOneTransferAlone) {
  cancel_alone([&](Node& other) { faults.cut_cable(other, 3s); });
}

TEST_P(Resume, ACancelWhileThereIsNoLinkEndsOneTransferAlone) {
  cancel_alone([&](Node& other) {
    faults.cut_cable(other, 3s);
    for (Node& each : cluster.nodes()) faults.fail_queue_pair(each);
    cluster.run_for(200ms);
  });
}

TEST_P(Resume, ACancelTowardAStoppedPeerEndsOneTransferAlone) {
  cancel_alone([&](Node& other) { faults.stop(other, 3s); });
}

// Credits start afresh with each link, so a flood that forgot its hold would grow with each.
TEST_P(Resume, HoldsAreKept) {
  const Pair pair = connect({.adapter = "", .options = "unexpected_limit=1M,unclaimed_limit=1M"});
  for (const Pair& way : {pair, Pair{pair.server, pair.client}}) {
    Node& flooded = way.server.node;
    flooded.takes_unexpected = false;
    Ops flood;
    for (int i = 0; i < 200; ++i) flood.push_back(&send_unexpected(way.client, 16'000));
    cluster.run_for(100ms);
    const std::uint64_t backlog = flooded.count(Counter::backlog_bytes);
    const std::uint64_t resumes = flooded.count(Counter::resumes);
    for (std::size_t loss = 0; loss < 10; ++loss) {
      faults.fail_queue_pair(*nodes_of(pair).at(loss % 2));
      cluster.run_for(is("rxe") ? kT : 500ms);  // Soft-RoCE has no event for it.
    }
    EXPECT_EQ(flooded.count(Counter::resumes) - resumes, 10U);
    EXPECT_EQ(flooded.count(Counter::backlog_bytes), backlog);
    EXPECT_TRUE(flood.back()->open());

    // Nor may a hold that ends while there is no link be kept.
    faults.cut_cable(flooded, 1s);
    faults.fail_queue_pair(flooded);
    cluster.run_for(500ms);
    flooded.takes_unexpected = true;
    deliver(flood, 500ms + kReturn);
  }
  expect_same_session(pair);
}

// As on a path that carries small packets only.
TEST_P(Resume, ResumesThatGetNothingThroughAreCapped) {
  Node& server = node();
  Address& looked_up = node().look_up(server);
  for (const bool client_sends : {true, false}) {
    const Pair pair = greet(looked_up);
    const Pair way = client_sends ? pair : Pair{pair.server, pair.client};
    Node& sender = way.client.node;
    const Ops ops = transfer(way.client, way.server, 40'000, 40'000);
    looked_up.end->call.excuse();
    const Instant began = cluster.now();
    const std::uint64_t resumes = sender.count(Counter::resumes);
    std::uint64_t moved = sender.adapter_counts().bytes_moved;
    const auto sabotage = [&] {
      const std::uint64_t before = std::exchange(moved, sender.adapter_counts().bytes_moved);
      if (moved - before > 200) faults.fail_queue_pair(way.server.node);
      return std::ranges::none_of(ops, &Op::open);
    };
    cluster.run_until(sabotage, 3 * kT);
    expect_connection_errors(ops, {});
    EXPECT_GT(cluster.now() - began, kT);
    EXPECT_GE(sender.count(Counter::resumes) - resumes, 7U);
    EXPECT_LT(sender.count(Counter::resumes) - resumes, 100U);
    exchange(greet(looked_up));
  }
}

TEST_P(Resume, ATransferThatGetsThroughClearsTheResumesThatDidNot) {
  const Pair pair = connect({.adapter = "", .options = "peer_timeout_ms=100"});
  Node& receiver = pair.server.node;
  const Ops ops = transfer(pair.client, pair.server, 40'000, 40'000);
  std::uint64_t moved = pair.client.node.adapter_counts().bytes_moved;
  const auto sabotage = [&] {
    const std::uint64_t before =
        std::exchange(moved, pair.client.node.adapter_counts().bytes_moved);
    if (moved - before > 200) faults.fail_queue_pair(receiver);
    return receiver.count(Counter::resumes) >= 9;
  };
  ASSERT_TRUE(cluster.run_until(sabotage, kT));
  deliver(ops, kT);
  cluster.run_for(150ms);  // The receipt is still kept, since nothing has asked for credits.

  faults.fail_queue_pair(receiver);
  greet_both_ways(pair, kReturn);
  expect_same_session(pair);
}

TEST_P(Resume, AnIdlePeerKeepsNoCopies) {
  const Pair pair = connect();
  for (const bool with_loss : {false, true}) {
    const Ops ops = begin_traffic(pair);
    move_bytes(10'000);
    EXPECT_GT(pair.client.node.count(Counter::kept_bytes), 0U);
    if (with_loss) faults.fail_queue_pair(pair.client.node);
    deliver(ops, kReturn);
    cluster.run_for(1s);
    for (const Node* each : nodes_of(pair)) EXPECT_EQ(each->count(Counter::kept_bytes), 0U);
  }
}

TEST_P(Resume, CopiesForStoppedPeersStayWithinTheirBudget) {
  constexpr std::size_t kBudget = 256 * kKiB;
  constexpr std::size_t kStopped = 8;
  Node& server = node();
  const Pair healthy = connect(node(), server);
  healthy.server.peer->shared().replay_budget.limit_bytes = kBudget;
  Node& stopped = node();
  std::vector<Pair> pairs;
  while (pairs.size() < kStopped) pairs.push_back(connect(stopped, server));
  stopped.stop();
  Ops ops;
  for (const Pair& pair : pairs) {
    for (int i = 0; i < 30; ++i) ops.push_back(&send_unexpected(pair.server, 16'000));
    cluster.run_for(100ms);
  }
  // Each may keep one message whatever the budget.
  EXPECT_LE(server.count(Counter::kept_bytes), kBudget + (kStopped * 17 * kKiB));
  EXPECT_GT(server.count(Counter::kept_bytes), kBudget / 2);
  Ops served;
  for (int i = 0; i < 100; ++i) served.push_back(&send_unexpected(healthy.server, 16'000));
  deliver(served, 10ms);

  for (int i = 0; i < 4; ++i) faults.fail_queue_pair(server);
  stopped.resume();
  deliver(ops, kReturn);
}

// Soft-RoCE keeps to the time-out that it is given. Other adapters stretch it, stock's as well.
class LostPacket : public Resume {};
INSTANTIATE_TEST_SUITE_P(, LostPacket, testing::Values(Variant{"rxe", kVersion2}), name_variant);

TEST_P(LostPacket, IsSentAgainThoughItsPortWentDownAndTheAdapterFellSilent) {
  const Pair pair = connect();
  for (Node* victim : nodes_of(pair)) {
    faults.stall_queue_pairs(*victim);
    const Ops ops = begin_traffic(pair);
    cluster.run_for(1ms);
    faults.take_port_down(*victim, 50ms);
    deliver(ops, kReturn);
  }
  expect_same_session(pair);
}

TEST_P(LostPacket, CostsNoMoreThan67Ms) {
  const Pair pair = connect();
  for (Address* from : {&pair.client, &pair.server}) {
    cluster.run_for(kT);
    faults.cut_cable(from->node, 1ms);
    deliver({&send_unexpected(*from, 100)}, 67'200us);
    EXPECT_EQ(from->node.adapter_counts().ack_timeouts, 1U);
    EXPECT_EQ(from->node.count(Counter::lost_links), 0U);
  }
}

}  // namespace
}  // namespace sluice::simulation
