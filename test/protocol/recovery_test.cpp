// Bad days that take time: deaths, outages, cancels, floods and failing devices.
#include <algorithm>

#include "test/protocol/scene.hpp"

namespace sluice::simulation {
namespace {

constexpr Duration kTimeout = 10s;  // The default.

class Recovery : public Scene {
 protected:
  // Calls `action` after 0, 1, 2... steps of a transfer, until one has ended before it.
  void at_every_step(const std::function<Ops()>& start, const std::function<void(Ops&)>& action) {
    for (int steps = 0;; ++steps) {
      Ops ops = start();
      for (int step = 0; step < steps; ++step) cluster.step();
      if (std::ranges::none_of(ops, &Op::open)) return;
      action(ops);
    }
  }

  Ops begin_long_transfer(const Pair& pair) {
    // On iWARP a send that fits in the socket's buffer succeeds whatever becomes of it.
    const std::size_t bytes = (is("cxgb4") ? 6 : 2) * kMiB;
    Ops ops = transfer(pair.client, pair.server, bytes, bytes);
    move_bytes(kLarge);
    return ops;
  }

  // Returns whether the transfer came through.
  bool outage(void (Faults::*fault)(Node&, Duration), Duration time) {
    const Pair pair = connect();
    const Ops ops = begin_long_transfer(pair);
    (faults.*fault)(pair.client.node, time);
    await(ops, 2 * kTimeout);
    const bool survived = std::ranges::all_of(ops, &Op::succeeded);
    if (!survived) expect_connection_errors(ops, {});
    cluster.run_for(time);
    exchange(greet(pair.client));
    return survived;
  }

  void expect_service_after(const std::function<void(Node&)>& fault) {
    const Pair pair = connect();
    const Ops ops = begin_long_transfer(pair);
    fault(pair.server.node);
    if (!resumes()) expect_connection_errors({ops[1]}, 200ms);
    expect_outcome_of_lost_link(ops, 2 * kTimeout);
    const std::uint64_t steps = cluster.steps();
    cluster.run_for(5s);
    EXPECT_LT(cluster.steps() - steps, 100U) << "it spins";
    exchange(greet(pair.client));
  }

  void flood(const std::function<Op&(Address&)>& send_one, const std::function<void(Pair)>& take) {
    Node& server = node({.adapter = "", .options = "unexpected_limit=1M,unclaimed_limit=1M"});
    const Pair flooder = connect(node(), server);
    const Pair other = connect(node(), server);
    server.takes_unexpected = false;
    const Ops open_transfer = begin_long_transfer(flooder);
    Ops sends;
    for (int i = 0; i < kFlood; ++i) sends.push_back(&send_one(flooder.client));
    cluster.run_for(1s);

    EXPECT_LT(server.count(Counter::backlog_bytes), kMiB + (40 * wire::kMessageBytes));
    EXPECT_TRUE(sends.back()->open());
    exchange(other);
    if (!stock()) succeed(open_transfer);
    take(flooder);
    succeed_all();
    cluster.settle();
    EXPECT_TRUE(std::ranges::all_of(sends, &Op::delivered));
  }

  static constexpr int kFlood = 400;
};
INSTANTIATE_TEST_SUITE_P(, Recovery, testing::ValuesIn(every_profile_and_dialect()), name_variant);

TEST_P(Recovery, APeerKilledAtAnyStepFailsOnlyItsOwnOperations) {
  Node& server = node();
  const Pair bystander = connect(node(), server);
  Node& victim = node();
  for (const bool victim_sends : {true, false}) {
    at_every_step(
        [&] {
          const Pair pair = connect(victim, server);
          return victim_sends ? transfer(pair.client, pair.server, 40'000, 40'000)
                              : transfer(pair.server, pair.client, 40'000, 40'000);
        },
        [&](Ops& ops) {
          victim.kill();
          await(ops, stock() ? 2 * kTimeout : 1ms);
          const Op& survivor = *ops[victim_sends ? 1 : 0];
          EXPECT_TRUE(survivor.succeeded() || is_connection_error(survivor));
          cluster.run_for(2 * kTimeout);
          victim.restart();
        });
  }
  exchange(bystander);
}

TEST_P(Recovery, ASilentHostIsGivenUpWithinTwiceTheTimeout) {
  const Pair pair = connect();
  const Op& waiting = receive(pair.client, 1, 100);
  pair.server.node.kill(true);
  cluster.run_for(kTimeout / 2);
  EXPECT_TRUE(waiting.open());
  expect_connection_errors({&waiting}, kTimeout * 3 / 2);
}

// On iWARP the acceptor cannot probe a connector that has not spoken yet.
TEST_P(Recovery, AHostThatFallsSilentBeforeItsFirstWordIsGivenUp) {
  Node& server = node();
  Node& client = node();
  const End& accepted = receive(client.look_up(server), 1, 100).end->other();
  while (accepted.state != End::State::linked) ASSERT_TRUE(cluster.step());
  client.kill(true);
  EXPECT_TRUE(cluster.run_until([&] { return accepted.over(); }, 2 * kTimeout));
}

TEST_P(Recovery, AStoppedPeerIsNotDeclaredDead) {
  const Pair pair = connect();
  begin_long_transfer(pair);
  for (int i = 0; i < 50; ++i) transfer(pair.client, pair.server, 5000, 5000);
  faults.stop(pair.server.node, 10min);
  succeed_all(11min);
  // A probe that is a message stays with the adapter once the peer's buffers are full.
  EXPECT_GT(pair.client.node.count(Counter::probes), is("tavor") ? 25U : 50U);
}

TEST_P(Recovery, AStoppedPeerWhoseHostThenDiesIsGivenUp) {
  const Pair pair = connect();
  const Op& waiting = receive(pair.client, 1, 100);
  pair.server.node.stop();
  cluster.run_for(3min);  // Long enough for probes that are messages to use up their credits.
  ASSERT_TRUE(waiting.open());
  pair.server.node.kill(true);
  expect_connection_errors({&waiting}, 2 * kTimeout);
}

TEST_P(Recovery, AnOldAddressReachesARestartedServerAndNothingOldIsDelivered) {
  const Pair pair = connect();
  Node& server = pair.server.node;
  const Op& old_message = send(pair.server, 77, 100);
  const Op& waiting = receive(pair.client, 2, 100);
  cluster.settle();
  server.kill(true);
  server.restart();
  expect_connection_errors({&waiting}, 2 * kTimeout);
  exchange(greet(pair.client));
  EXPECT_FALSE(old_message.delivered);
}

TEST_P(Recovery, ACutOf50MsIsInvisible) { EXPECT_TRUE(outage(&Faults::cut_cable, 50ms)); }
TEST_P(Recovery, ACutOf3SecondsIsInvisible) { EXPECT_TRUE(outage(&Faults::cut_cable, 3s)); }
TEST_P(Recovery, ACutOfAMinuteGivesErrorsAndThenService) {
  EXPECT_FALSE(outage(&Faults::cut_cable, 60s));
}

// Soft-RoCE does not retry from a port that is down.
TEST_P(Recovery, APortDownFor50MsIsInvisible) {
  EXPECT_EQ(outage(&Faults::take_port_down, 50ms), resumes() || !is("rxe"));
}
TEST_P(Recovery, APortDownFor3SecondsIsInvisible) {
  EXPECT_EQ(outage(&Faults::take_port_down, 3s), resumes() || !is("rxe"));
}
TEST_P(Recovery, APortDownForAMinuteGivesErrorsAndThenService) {
  EXPECT_FALSE(outage(&Faults::take_port_down, 60s));
}

// On Soft-RoCE, destroying it at once would hold the engine for as long as ARP takes to fail.
TEST_P(Recovery, AQueuePairThatLostItsPathGoesWhenThatCannotBlock) {
  const Pair pair = connect();
  begin_long_transfer(pair);
  const auto queue_pairs = [&] { return pair.client.node.adapter_counts().qps; };
  faults.take_port_down(pair.client.node, 100s);
  const auto has_lost_it = [&] {
    return pair.client.node.count(Counter::peers) == 0 ||
           pair.client.node.count(Counter::lost_links) > 0;
  };
  ASSERT_TRUE(cluster.run_until(has_lost_it, 60s));
  cluster.run_for(3200ms);
  EXPECT_EQ(queue_pairs(), is("rxe") ? 1U : 0U);
  cluster.run_for(1s);
  EXPECT_EQ(queue_pairs(), 0U);
}

TEST_P(Recovery, AMovedGidIsFoundAgain) {
  const Pair pair = connect();
  faults.move_gid(pair.server.node);
  faults.fail_queue_pair(pair.client.node);
  cluster.run_for(2 * kTimeout);
  exchange(greet(pair.client));
}

TEST_P(Recovery, EventsOnAnotherPortChangeNothing) {
  const Pair pair = connect({.adapter = "ports=2", .options = ""});
  begin_long_transfer(pair);
  cluster.fabric().set_port(pair.client.node.host(), false, 0, 2);
  cluster.fabric().move_gid(pair.client.node.host(), 0, 2);
  succeed_all();
}

TEST_P(Recovery, LossAndDelayOnlySlowItDown) {
  const Pair pair = connect();
  cluster.fabric().set_loss(0.01);
  cluster.fabric().set_delay(20ms);
  for (int i = 0; i < 150; ++i) {
    transfer(pair.client, pair.server, 20'000, 20'000);
    transfer(pair.server, pair.client, 100, 100);
  }
  succeed_all(2min);
  EXPECT_GT(pair.client.node.adapter_counts().ack_timeouts, 0U);
}

TEST_P(Recovery, ServiceResumesAfterAFailedQueuePair) {
  const Pair pair = connect();
  const Ops ops = begin_long_transfer(pair);
  faults.fail_queue_pair(pair.client.node);
  expect_outcome_of_lost_link(ops, 2 * kTimeout);
  exchange(greet(pair.client));
  EXPECT_EQ(pair.client.node.count(Counter::reconnects), resumes() ? 0U : 1U);
}

TEST_P(Recovery, ServiceResumesAfterACompletionQueueError) {
  expect_service_after([&](Node& server) { faults.fail_completion_queues(server); });
}

TEST_P(Recovery, ServiceResumesAfterAFatalDeviceEvent) {
  expect_service_after([&](Node& server) { faults.fail_device(server); });
}

TEST_P(Recovery, ServiceResumesWhenARemovedDeviceIsBack) {
  expect_service_after([&](Node& server) { faults.remove_device(server, 3s); });
}

TEST_P(Recovery, FinalizeReturnsThoughTheDeviceIsGone) {
  const Pair pair = connect();
  begin_long_transfer(pair);
  faults.fail_destroys(pair.client.node, 1min);
  faults.remove_device(pair.client.node, 1min);
  pair.client.node.finalize();
  EXPECT_TRUE(cluster.run_until([&] { return !pair.client.node.alive(); }, 2s));
}

TEST_P(Recovery, AKeyThatCannotBeRevokedStopsItsAdapterBeforeTheReport) {
  const Pair pair = connect({.adapter = "", .options = "memory_windows=off"});
  Node& server = pair.server.node;
  faults.fail_destroys(server, 1s);
  await({transfer(pair.client, pair.server, 40'000, 40'000)[1]});
  EXPECT_EQ(server.count(Counter::adapter_failures), 1U);
  // A session may have its next link already, on the adapter that was opened afresh.
  EXPECT_LE(cluster.fabric().connected_qps(server.host()).size(),
            server.count(Counter::lost_links));
  if (resumes()) {
    succeed_all(2s);
    pair.client.peer->close();  // Or the server would rightly keep its peer.
  }
  cluster.run_for(3 * kTimeout);
  server.check_as_new();
  exchange(greet(pair.client));
}

TEST_P(Recovery, AGoodbyeThatOvertakesTheHandshakeIsNoProtocolError) {
  Node& server = node();
  Node& client = node();
  const Op& waiting = receive(client.look_up(server), 1, 100);
  while (waiting.end->other().state != End::State::linked) ASSERT_TRUE(cluster.step());
  client.stop();
  server.finalize();
  cluster.settle();
  client.resume();
  client.step(Node::Activity::poll);
  expect_connection_errors({&waiting}, 2 * kTimeout);
}

TEST_P(Recovery, NorIsAProbe) {
  Node& server = node({.adapter = "true_empty_write=0", .options = ""});
  Node& client = node();
  Address& looked_up = client.look_up(server);
  const Op& request = send_unexpected(looked_up, 100);
  while (request.end->other().state != End::State::linked) ASSERT_TRUE(cluster.step());
  request.end->call.excuse();
  client.stop();
  cluster.run_for(kTimeout * 3 / 4);
  client.resume();
  client.step(Node::Activity::poll);
  await({&request}, 2 * kTimeout);
  EXPECT_TRUE(request.succeeded() || is_connection_error(request));
  exchange(greet(looked_up));
}

TEST_P(Recovery, AFailedBindFallsBackToRegistration) {
  const Pair pair = connect();
  faults.fail_binds(pair.server.node, 1h);
  await(transfer(pair.client, pair.server, 40'000, 40'000), 2 * kTimeout);
  const std::uint64_t binds = pair.server.node.count(Counter::window_binds);
  EXPECT_EQ(binds > 0, has_windows());
  exchange(greet(pair.client));
  EXPECT_EQ(pair.server.node.count(Counter::window_binds), binds);
}

// The model holds each cancel to a second, and the buffer to being out of reach by then.
TEST_P(Recovery, ACancelAtAnyStepIsReportedAndLaterMessagesStillMatch) {
  const Pair first = connect();
  for (const std::size_t side : {0UL, 1UL}) {
    at_every_step(
        [&] {
          const Pair pair = greet(first.client);
          return transfer(pair.client, pair.server, 40'000, 40'000);
        },
        [&](Ops& ops) {
          if (ops[side]->open()) cancel(*ops[side]);
          await({ops[side]});
          cluster.run_for(1s);
          if (ops[1 - side]->open()) cancel(*ops[1 - side]);
          cluster.run_for(2 * kTimeout);
          const Pair pair = greet(first.client);
          const Ops next = transfer(pair.client, pair.server, 100, 40'000);
          cluster.run_for(2 * kTimeout);
          EXPECT_TRUE(next[1]->succeeded() || (stock() && is_connection_error(*next[1])));
        });
  }
  if (!stock()) {
    EXPECT_EQ(first.client.node.count(Counter::reconnects), 0U);
  }
}

TEST_P(Recovery, ACancelTowardAStoppedPeerTakesLessThanASecond) {
  const Pair pair = connect();
  const Ops ops = begin_long_transfer(pair);
  faults.stop(pair.client.node, 5s);
  cancel(*ops[1]);
  await({ops[1]}, 1s);
  EXPECT_EQ(ops[1]->outcome, Errc::cancelled);
  await(ops, 5s + (2 * kTimeout));
}

TEST_P(Recovery, CancellingAReceiveThatNothingHasMetEndsItAlone) {
  const Pair pair = connect();
  const Ops ops = begin_long_transfer(pair);
  Op& unwanted = receive(pair.server, 9, kLarge);
  cancel(unwanted);
  succeed(ops);
  EXPECT_EQ(unwanted.outcome, Errc::cancelled);
}

TEST_P(Recovery, AForcefulCancelFreesTheServersSide) {
  const Pair pair = connect();
  pair.client.node.cancel_forcefully();
  const Op& reply = send(pair.server, 3, kLarge);
  cluster.settle();
  cancel(receive(pair.client, 4, 100));
  expect_connection_errors({&reply}, stock() ? 2 * kTimeout : 1ms);
}

TEST_P(Recovery, AMessageTooLargeForItsReceiveFailsAndTheConnectionLives) {
  const Pair pair = connect();
  for (const auto& [bytes, room] : {std::pair{101UL, 100UL}, {kLarge, kLarge - 1}, {kLarge, 0UL}}) {
    const Ops ops = transfer(pair.client, pair.server, bytes, room);
    await(ops);
    EXPECT_EQ(ops[0]->outcome, bytes == kLarge ? Errc::message_too_large : Errc::none);
    EXPECT_EQ(ops[1]->outcome, Errc::message_too_large);
    exchange(pair);
  }
}

TEST_P(Recovery, ServersFinalizeTogetherThoughOneIsStopped) {
  const std::array servers{&node(), &node(), &node()};
  for (Node* from : servers) {
    for (Node* to : servers) send_unexpected(from->look_up(*to), 100);
  }
  succeed_all();
  servers[0]->stop();
  for (Node* server : {servers[1], servers[2]}) {
    send(server->look_up(*servers[0]), 1, kLarge);
    server->finalize();
  }
  EXPECT_TRUE(cluster.run_until([&] { return !servers[1]->alive() && !servers[2]->alive(); }, 2s));
}

// The quarter that is left is for the provider's rings.
TEST_P(Recovery, OneMebibyteOfLockableMemoryCarriesAnyNativeMessage) {
  const Pair pair = connect({.adapter = "lock_limit=1M", .options = "pinned_limit=768K"});
  cluster.ledger().memory_may_run_out = stock();
  const std::size_t bytes = stock() ? kMiB : 64 * kMiB;
  const Ops ops =
      transfer(pair.client, pair.server, Layout{bytes}.in(Layout::Memory::pooled), bytes);
  await(ops);
  EXPECT_EQ(ops[1]->outcome, stock() ? Errc::no_memory : Errc::none);
  exchange(pair);
}

TEST_P(Recovery, AStockMessageThatCannotBePinnedHoldsNoOtherUp) {
  cluster.ledger().memory_may_run_out = stock();
  for (const char* limit : {"pinned_limit=2M", "pinned_limit=64M"}) {
    const Pair pair = connect({.adapter = "lock_limit=2M", .options = limit});
    const Ops large = transfer(pair.client, pair.server, 1750 * kKiB, 1750 * kKiB);
    cluster.run_for(50ms);
    send(pair.client, 2, 64 * kKiB);
    succeed({&receive(pair.server, 2, 64 * kKiB)}, 100ms);
    await(large, 2 * kTimeout);
    EXPECT_EQ(large[1]->outcome, stock() ? Errc::no_memory : Errc::none);
  }
}

// The engine believes that it may pin four times what the kernel allows.
TEST_P(Recovery, SpareMessageBuffersYieldToATransferAtOnce) {
  Node& server = node();
  // The grant may take two pages more, the reserve as much again, and buffers come in chunks.
  const std::string limit = text("lock_limit={}", (2 * kMiB) + (6 * growth_of_a_page()));
  const Pair pair =
      connect(node({.adapter = limit, .options = "pinned_limit=8M,shared_receives=off"}), server);
  std::vector<Pair> others;
  for (int i = 0; i < 4; ++i) others.push_back(connect(pair.client.node, server));
  for (const Pair& other : others) {
    for (int i = 0; i < 16; ++i) send_unexpected(other.client, 16'000);
  }
  succeed_all();
  succeed(transfer(pair.server, pair.client, 100 * kKiB, 100 * kKiB), 100ms);
}

TEST_P(Recovery, ReceiveBuffersGoBackAsQuietTrafficUsesThemUp) {
  Node& server = node({.adapter = "", .options = "pinned_limit=256M"});
  std::vector<Pair> pairs;
  while (pairs.size() < 8) pairs.push_back(connect(node(), server));
  const std::uint64_t before = server.count(Counter::pinned_bytes);
  for (int burst = 0; burst < 3; ++burst) {
    faults.stop(server, 50ms);
    for (const Pair& pair : pairs) {
      for (int i = 0; i < 30; ++i) send_unexpected(pair.client, 3000);
    }
    cluster.run_for(100ms);
  }
  const std::uint64_t grown = server.count(Counter::pinned_bytes) - before;
  EXPECT_EQ(grown >= 3 * kMiB, shares_receives()) << "only a shared queue grows";
  cluster.run_for(10s);
  for (std::size_t i = 0; i < grown / wire::kMessageBytes * 3 / 4; ++i) {
    succeed({&send_unexpected(pairs[0].client, 3000)});
    cluster.settle();
  }
  cluster.run_for(5s);
  EXPECT_LE(server.count(Counter::pinned_bytes), before + (grown * 3 / 4));
}

TEST_P(Recovery, AFloodOfUnexpectedMessagesStopsAtItsBudget) {
  flood([](Address& to) -> Op& { return send_unexpected(to, 16'000); },
        [](const Pair& pair) { pair.server.node.takes_unexpected = true; });
}

TEST_P(Recovery, AFloodOfUnclaimedMessagesStopsAtItsBudget) {
  flood([](Address& to) -> Op& { return send(to, 8, 16'000); },
        [](const Pair& pair) {
          for (int i = 0; i < kFlood; ++i) receive(pair.server, 8, 16'000);
        });
}

TEST_P(Recovery, AReceiveStuckBehindAFloodFailsAfterTheTimeout) {
  const Pair pair = connect({.adapter = "", .options = "unclaimed_limit=0"});
  for (int i = 0; i < 2000; ++i) send(pair.client, 8, 0);
  const Ops stuck = transfer(pair.client, pair.server, 100, 100);
  cluster.run_for(kTimeout - 1s);
  EXPECT_TRUE(stuck[1]->open());
  expect_connection_errors({stuck[1]}, kTimeout);
}

TEST_P(Recovery, ClientsThatComeAndGoLeaveNothingBehind) {
  Node& server = node();
  Node& client = node({.adapter = "", .options = "pinned_limit=1M"});
  for (int visit = 0; visit < 100; ++visit) {
    const Pair pair = connect(client, server);
    send(pair.client, 5, 100);
    exchange(pair);
    visit % 2 == 0 ? client.finalize() : client.kill(true);
    cluster.run_for(2 * kTimeout);
    client.restart();
  }
  cluster.run_for(3 * kTimeout);
  server.check_as_new();
}

TEST_P(Recovery, ARequestThatCrossesWithADroppedAddressIsNotReported) {
  const Pair pair = connect();
  const Op& request = send_unexpected(pair.server, 100);
  pair.client.node.drop(pair.client);
  cluster.run_for(3 * kTimeout);
  EXPECT_FALSE(request.delivered);
  pair.client.node.check_as_new();
}

}  // namespace
}  // namespace sluice::simulation
