// Two cables between two processes, through the real handshakes. Rates are in bench/rails.py.
#include <optional>
#include <thread>

#include "test/connect/guest.hpp"
#include "test/connect/soft_controls.hpp"
#include "test/connect/traffic.hpp"
#include "test/connect/verbs_tap.hpp"

namespace sluice::api_test {
namespace {

class Rails : public ApiTest {
 protected:
  void SetUp() override {
    if (in_guest()) {
      first_.emplace(Which::first);
      second_.emplace(Which::second);
    } else if (!on_soft_adapter()) {
      GTEST_SKIP() << "needs the soft adapter or the Soft-RoCE guest";
    }
  }
  void TearDown() override { dismiss_all(); }

  [[nodiscard]] std::string address_on(Which cable) const {
    if (!in_guest()) return address(port_, cable == Which::first ? "127.0.0.1" : "127.0.0.5");
    return address(
        port_, cable == Which::first ? RoutedCable::kNearAddress : RoutedCable::kSecondNearAddress);
  }
  Process& spawn_with(const std::string& guests_devices, const std::string& options) {
    return spawn(
        {"log=info," + options + (in_guest() ? ",device=" + guests_devices : ""), soft_adapter_});
  }
  Process& start_near(const std::string& options = "") {
    Process& server = spawn_with("rxe6,rxe8", options);
    EXPECT_EQ(server.listen(method(), address_on(Which::first), 0), 0);
    return server;
  }
  Process& start_far(const std::string& addresses, const std::string& options = "") {
    Process& client = spawn_with("rxe7,rxe9", options);
    EXPECT_EQ(client.look_up(addresses), 0);
    return client;
  }
  Pair start_across(const std::string& options = "") {
    const Pair pair{start_near(options), start_far(address_on(Which::first), options)};
    greet(pair.client, pair.server);
    return pair;
  }

  static void set_port(Pair pair, Process& side, Which cable, bool up) {
    if (in_guest()) {
      const std::string end = &side == &pair.server ? "near" : "far";
      RoutedCable::set_carrier(end + (cable == Which::first ? "" : "2"), up);
    } else {
      side.run([=](Node&) {
        EXPECT_EQ(SOFT(sluice_soft_set_port)(static_cast<int>(cable), 1, up ? 1 : 0), 0);
      });
    }
  }

  // Until a side rail has gone into service once more than it had.
  static std::size_t await_side_rail(Process& side, std::size_t times_so_far = 0) {
    std::size_t times = 0;
    eventually("a side rail", [&] {
      const std::string log = side.log();
      times = 0;
      for (std::size_t at = 0; (at = log.find("is in service", at + 1)) != std::string::npos;)
        ++times;
      return times > times_so_far;
    });
    return times;
  }

  static void expect_each_cable_spared(Pair pair, Clock::duration stall,
                                       const std::function<void(Which, bool)>& set) {
    const Traffic traffic{pair.server, pair.client};
    std::size_t times = await_side_rail(pair.client);
    for (const Which cable : {Which::second, Which::first}) {
      const std::uint64_t failovers = pair.client.counter("failovers");
      set(cable, false);
      const Deadline soon{stall};
      eventually("the failover", [&] { return pair.client.counter("failovers") > failovers; });
      traffic.await_movement();
      EXPECT_TRUE(soon.met());
      traffic.await_round();
      set(cable, true);
      const Deadline back{10s};
      times = await_side_rail(pair.client, times);
      EXPECT_TRUE(back.met());
      traffic.await_round();
    }
    EXPECT_EQ(pair.server.counter("connects"), 1U);
  }

  std::string soft_adapter_ = "devices=2,fabrics=1+2";

 private:
  std::optional<RoutedCable> first_;
  std::optional<RoutedCable> second_;
};
RUN_WIRED(Rails, kIbNative, kRdmaNative, kRdmaNativeRoce);

TEST_P(Rails, EitherPortOfTheServerGoesDownAndComesBack) {
  const Pair pair = start_across();
  expect_each_cable_spared(pair, 500ms,
                           [&](Which cable, bool up) { set_port(pair, pair.server, cable, up); });
}

TEST_P(Rails, EitherPortOfTheClientGoesDownAndComesBack) {
  const Pair pair = start_across("pinned_limit=8M");
  expect_each_cable_spared(pair, 500ms,
                           [&](Which cable, bool up) { set_port(pair, pair.client, cable, up); });
}

TEST_P(Rails, EitherCableDropsEverythingAndComesBack) {
  if (!in_guest()) GTEST_SKIP() << "needs the Soft-RoCE guest";
  expect_each_cable_spared(start_across(), 2s,
                           [](Which cable, bool up) { RoutedCable::set_dropping(!up, cable); });
}

TEST_P(Rails, ACableThatDropsFullPacketsCarriesNothingUntilItIsMended) {
  if (!in_guest()) GTEST_SKIP() << "needs the Soft-RoCE guest";
  RoutedCable::set_switch_mtu(1500, Which::second);
  const Pair pair = start_across();
  const Traffic traffic{pair.server, pair.client};
  std::this_thread::sleep_for(3s);
  traffic.await_round();
  EXPECT_EQ(pair.client.log().find("is in service"), std::string::npos);
  EXPECT_EQ(pair.client.counter("failovers"), 0U);
  RoutedCable::set_switch_mtu(9000, Which::second);
  await_side_rail(pair.client);
}

TEST_P(Rails, BothAreOutAndOnlyTheSecondReturns) {
  const Pair pair = start_across();
  const Traffic traffic{pair.server, pair.client};
  await_side_rail(pair.client);
  for (const Which cable : {Which::second, Which::first}) set_port(pair, pair.server, cable, false);
  std::this_thread::sleep_for(3s);
  set_port(pair, pair.server, Which::second, true);
  traffic.await_round();
  EXPECT_EQ(pair.server.counter("connects"), 1U);
  set_port(pair, pair.server, Which::first, true);
}

TEST_P(Rails, SmallRequestsHoldOneQueuePairAndStillFailOver) {
  const Pair pair = start_across();
  deliver(pair.client, pair.server, kSmall);
  deliver(pair.server, pair.client, kSmall);
  EXPECT_EQ(pair.server.run([](Node&) { return live_queue_pairs(); }), 1U);
  set_port(pair, pair.server, Which::first, false);
  deliver(pair.client, pair.server, kSmall);
  EXPECT_EQ(pair.server.counter("connects"), 1U);
  set_port(pair, pair.server, Which::first, true);
}

TEST_P(Rails, ASessionBeginsOverTheSecondAddressOfAnAlias) {
  const Pair pair{start_near(),
                  start_far(address_on(Which::first) + "," + address_on(Which::second))};
  set_port(pair, pair.server, Which::first, false);
  greet(pair.client, pair.server);
  converse(pair.client, pair.server);
  set_port(pair, pair.server, Which::first, true);
}

TEST_P(Rails, WithOneRailASessionResumesOverTheSecondAddressOfAnAlias) {
  soft_adapter_ = "devices=2";  // Without rails, nothing tells two InfiniBand fabrics apart.
  const Pair pair{start_near("rails=1"),
                  start_far(address_on(Which::first) + "," + address_on(Which::second), "rails=1")};
  greet(pair.client, pair.server);
  set_port(pair, pair.server, Which::first, false);
  converse(pair.client, pair.server);
  EXPECT_EQ(pair.server.counter("connects"), 1U);
  set_port(pair, pair.server, Which::first, true);
}

TEST_P(Rails, AnAliasMayListAPortWhereNobodyListens) {
  const Socket nobodys = Socket::reserve_port();
  Process& server = start_near();
  const std::string host = in_guest() ? RoutedCable::kNearAddress : "127.0.0.1";
  Process& client =
      start_far(address(nobodys, host) + "," + scheme() + "://no-port," + address_on(Which::first));
  greet(client, server);
  EXPECT_TRUE(client.logs("has no port"));
  server.kill();
  eventually("the death to show", [&] { return client.counter("peers") == 0; });
  const Deadline at_once{1s};
  EXPECT_PRED1(is_retryable, client.finish(client.send_unexpected({})));
  EXPECT_TRUE(at_once.met());
}

TEST_P(Rails, ARestartedServerIsFoundAtAnAddressThatItHadAnnounced) {
  const Pair old = start_across();
  converse(old.client, old.server);
  await_side_rail(old.client);
  dismiss(old.server);
  eventually("the end", [&] { return old.client.counter("peers") == 0; });
  EXPECT_EQ(old.client.counter("failovers"), 0U);
  const Pair pair{start_near(), old.client};
  set_port(pair, pair.server, Which::first, false);
  greet(pair.client, pair.server);
  converse(pair.client, pair.server);
  set_port(pair, pair.server, Which::first, true);
}

TEST_P(Rails, AKilledPeerShowsAtOnceAndLeavesNoQueuePair) {
  const Pair pair = start_across("peer_timeout_ms=60000");
  converse(pair.client, pair.server);
  await_side_rail(pair.client);
  const Ticket receive = pair.client.receive({});
  pair.server.kill();
  const Deadline at_once{1s};
  EXPECT_PRED1(is_retryable, pair.client.finish(receive));
  EXPECT_TRUE(at_once.met());
  EXPECT_EQ(pair.client.counter("side_rails"), 0U);
  eventually("the last QP to go",
             [&] { return pair.client.run([](Node&) { return live_queue_pairs(); }) == 0; });
}

}  // namespace
}  // namespace sluice::api_test
