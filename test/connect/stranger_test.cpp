// Callers that are not this release of Sluice: noise, silence, other versions, malformed messages.
#include <algorithm>
#include <random>
#include <vector>

#include "test/connect/relay.hpp"
#include "test/connect/soft_controls.hpp"
#include "test/connect/verbs_tap.hpp"
#include "test/method/fixture.hpp"
#include "test/soft/cm_rig.hpp"
#include "wire/handshake.hpp"

namespace sluice::api_test {
namespace {

using Strangers = ApiTest;
RUN_WIRED(Strangers, kIbNative);

using CmStrangers = ApiTest;
RUN_WIRED(CmStrangers, kRdmaNative);

constexpr std::size_t kVersionAt = 6;
constexpr std::size_t kOldestVersionAt = 8;
constexpr std::size_t kGidCountAt = 31;

std::size_t count_lines(const std::string& log) {
  return static_cast<std::size_t>(std::ranges::count(log, '\n'));
}

TEST_P(Strangers, ThoseWhoHangUpStallOrBabbleAreDroppedWhileClientsAreServed) {
  Process& server = start_server({.options = "peer_timeout_ms=3000"});
  std::minstd_rand random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const std::string hello = std::string(16, '\1') + std::string{"\5\0\0\0", 4};
  std::vector<Socket> staying;
  const Deadline dropped{3s};
  for (int i = 0; i < 10; ++i) {
    std::string noise(2000, '\0');
    std::ranges::generate(noise, [&] { return static_cast<char>(random() | 1U); });
    for (const std::string& said : {std::string{}, hello.substr(0, 3), hello, hello + "SLC?",
                                    hello + "SLC?" + noise, noise}) {
      Socket::connect(port_.port()).write(said);
      staying.emplace_back(Socket::connect(port_.port())).write(said);
    }
  }
  Process& client = start_client();
  greet(client, server);
  converse(client, server);

  for (const Socket& socket : staying) socket.await_close();
  EXPECT_TRUE(dropped.met());
  EXPECT_EQ(server.counter("refused_peers"), 2 * staying.size());
  EXPECT_EQ(server.counter("peers"), 1U);
  EXPECT_LT(count_lines(server.log()), staying.size());
}

TEST_P(Strangers, SilentOnesCannotFillTheHandshakeTable) {
  Process& server = start_server({.options = "max_handshakes=4,peer_timeout_ms=600000"});
  std::vector<Socket> silent;
  while (silent.size() < 6) silent.push_back(Socket::connect(port_.port()));
  greet(start_client({.options = "peer_timeout_ms=60000"}), server);
  EXPECT_TRUE(server.logs("(max_handshakes)"));
}

void fail_device(Node& /*node*/) { EXPECT_EQ(SOFT(sluice_soft_fail_device)(0), 0); }

TEST_P(Strangers, OneWhoStallsDoesNotHoldOnToAFailedDevice) {
  NEEDS_SOFT_ADAPTER();
  Process& server = start_server({.options = "peer_timeout_ms=600000"});
  const Socket stranger = Socket::connect(port_.port());
  stranger.write(std::string(16, '\1') + std::string{"\5\0\0\0", 4});
  ASSERT_EQ(stranger.read(wire::kHelloBytes).size(), wire::kHelloBytes);
  server.run(fail_device);
  stranger.await_close();
  EXPECT_EQ(server.counter("refused_peers"), 1U);
  greet(start_client(), server);
}

TEST_P(Strangers, AFirstDialBeginsAgainWhenItsDeviceFails) {
  NEEDS_SOFT_ADAPTER();
  port_.listen();
  Process& client = start_client({.options = "peer_timeout_ms=600000"});
  client.send({});
  const Socket first = port_.accept();
  ASSERT_EQ(first.read(wire::kHelloBytes).size(), wire::kHelloBytes);
  client.run(fail_device);
  first.await_close();
  const Socket second = port_.accept();  // Closing it would rightly fail the send.
  EXPECT_EQ(second.read(wire::kHelloBytes).size(), wire::kHelloBytes);
  EXPECT_EQ(client.counter("failed_operations"), 0U);
}

TEST_P(Strangers, ASilentServerFailsTheCallInTime) {
  port_.listen();
  Process& client = start_client({.options = "peer_timeout_ms=1000"});
  const Deadline deadline{2s};
  EXPECT_EQ(client.finish(client.send({})), -BMI_ETIMEDOUT);
  EXPECT_TRUE(deadline.met());
}

TEST_P(Strangers, AnEightByteHelloIsRefusedByName) {
  const std::string old_hello{"\1\0\0\0\5\0\0\0", 8};
  Process& server = start_server({.options = "peer_timeout_ms=1000"});
  const Socket old_client = Socket::connect(port_.port());
  old_client.write(old_hello);
  EXPECT_EQ(old_client.read(1), "");
  EXPECT_TRUE(server.logs("older than 2.9.8"));

  const Socket old_server = Socket::reserve_port();
  old_server.listen();
  ASSERT_EQ(server.look_up(address(old_server)), 0);
  const Ticket send = server.send({});
  const Socket call = old_server.accept();
  call.write(old_hello);
  // Such a server takes our longer hello for a hello and a sync word, echoes that, and is done.
  call.write(call.read(kHelloBytes).substr(8, kSyncBytes));
  EXPECT_PRED1(is_retryable, server.finish(send));
  EXPECT_NE(server.log().find("older than 2.9.8", server.log().find("cannot connect")),
            std::string::npos);
}

TEST_P(Strangers, AnIncompatibleVersionIsRefusedWithBothNumbers) {
  Process& server = start_server();
  Relay relay{port_.port()};
  Process& client = start_client_at(relay.entrance());
  const Ticket send = client.send_unexpected({});
  relay.pass([](std::string& offer) {
    offer[kVersionAt] = 99;
    offer[kOldestVersionAt] = 77;
  });
  EXPECT_EQ(client.finish(send), -BMI_EPROTO);
  for (const Process* side : {&client, &server}) {
    EXPECT_TRUE(side->logs("versions 77 to 99 and this release 1 to 2"));
  }
}

TEST_P(Strangers, ALaterReleasesFeaturesAndFieldsAreIgnored) {
  Process& server = start_server();
  Relay relay{port_.port()};
  Process& client = start_client_at(relay.entrance());
  client.send_unexpected({});
  relay.pass([](std::string& offer) {
    offer[kVersionAt] = 99;
    offer[kFeaturesAt + 1] |= '\x80';
    offer.replace(kFeaturesAt + 2, 2, "\xff\xff");
    offer += "a later field";
  });
  server.take_unexpected({});
  converse(client, server);
}

TEST_P(Strangers, APairingOfGidsThatWereNotOfferedIsRefused) {
  Process& server = start_server();
  Relay relay{port_.port()};
  Process& client = start_client_at(relay.entrance());
  client.send_unexpected({});
  relay.pass([](std::string& offer) {
    const std::size_t gids = static_cast<std::uint8_t>(offer.at(kGidCountAt));
    offer.at(kGidCountAt + 1 + (20 * gids) + 7) = 99;
  });
  EXPECT_TRUE(server.logs("the peer chose a GID that was not offered"));
}

TEST_P(Strangers, APeerOfVersionOneLosesItsConnectionWithItsQueuePair) {
  Process& server = start_server({.options = "peer_timeout_ms=2000"});
  Relay relay{port_.port()};
  Process& client = start_client_at(relay.entrance());
  client.send_unexpected({});
  relay.pass([](std::string& offer) { offer[kVersionAt] = 1; });
  server.take_unexpected({});
  converse(client, server);

  const std::array doomed{std::pair{&server, server.receive({})},
                          std::pair{&client, client.receive({})}};
  client.run([](Node&) { break_queue_pairs(); });
  for (const auto& [side, ticket] : doomed) {
    EXPECT_PRED1(is_retryable, side->finish(ticket));
    EXPECT_EQ(side->counter("lost_links"), 0U);
  }
}

// The relay keeps the sockets open, as a lost host would.
TEST_P(Strangers, ADeathThatNoSocketShowsIsFoundByProbing) {
  Process& server = start_server({.options = "peer_timeout_ms=2000"});
  Relay relay{port_.port()};
  Process& client = start_client_at(relay.entrance());
  client.send_unexpected({});
  relay.pass();
  server.take_unexpected({});
  const Ticket receive = server.receive({});
  client.kill();
  const Deadline deadline{4s};
  EXPECT_PRED1(is_retryable, server.finish(receive));
  EXPECT_TRUE(deadline.met());
}

TEST_P(CmStrangers, AnIncompatibleVersionIsRefusedWithBothNumbers) {
  Process& server = start_server();
  spawn().run([to = socket_address(host(), port_.port())](Node&) {
    soft::test::Side caller;
    caller.resolve(to);
    caller.connect({'S', 'L', 'C', 'E', 12, 0, 99, 0, 77, 0, 0, 0});
    const soft::test::Event reply = caller.next();
    EXPECT_EQ(reply.type, RDMA_CM_EVENT_REJECTED);
    EXPECT_EQ(reply.data.at(kVersionAt), 2) << "so that the caller can name both too";
  });
  EXPECT_TRUE(server.logs("versions 77 to 99 and this release 1 to 2"));
}

TEST_P(CmStrangers, ThoseWhoHangUpOrStallAreDroppedWhileClientsAreServed) {
  Process& server = start_server({.options = "peer_timeout_ms=2000", .soft = "profile=rxe"});
  Process& strangers = spawn({.soft = "profile=rxe"});
  strangers.begin([to = socket_address(host(), port_.port())](Node&) {
    std::array<soft::test::Side, 3> stalling;
    for (soft::test::Side& caller : stalling) {
      soft::test::Side leaving;
      for (soft::test::Side* side : {&leaving, &caller}) {
        side->resolve(to);
        side->connect({'n', 'o', 'i', 's', 'e'});
      }
      caller.expect(RDMA_CM_EVENT_CONNECT_RESPONSE);
    }
    for (soft::test::Side& caller : stalling) {
      const rdma_cm_event_type end = caller.next().type;
      EXPECT_TRUE(end == RDMA_CM_EVENT_DISCONNECTED || end == RDMA_CM_EVENT_REJECTED) << end;
    }
  });
  Process& client = start_client({.soft = "profile=rxe"});
  greet(client, server);
  converse(client, server);
  strangers.join();
  eventually("the strangers' end", [&] { return server.counter("peers") == 1; });
}

TEST_P(CmStrangers, AMalformedMessageFailsItsConnectionAlone) {
  using soft::test::Bytes;
  auto [server, client] = start_pair();
  const Ticket bystander = server.receive(kLarge);
  spawn().run([to = socket_address(host(), port_.port())](Node&) {
    const auto message = [](std::uint8_t type, std::size_t length, std::uint8_t rest) {
      Bytes bytes(length, rest);
      std::fill_n(bytes.begin(), std::min<std::size_t>(length, 8), 0);
      bytes[0] = type;
      return bytes;
    };
    for (const Bytes& malformed : {
             message(1, 3, 0),                     // Less than a header.
             message(99, 16, 0),                   // An unknown type.
             message(1, 12, 0),                    // Half an eager header.
             message(3, 32, 0xff),                 // A request of 2^64 - 1 bytes.
             message(4, 48, 0xff),                 // A grant with more ranges than bytes.
             Bytes{6, 0, 0, 0, 0xff, 0xff, 0, 0},  // More credits than were ever spent.
         }) {
      soft::test::Side caller;
      caller.resolve(to);
      caller.connect();
      caller.finish_connecting();
      caller.node->post(soft::test::Work::send(1, {caller.node->buffer(malformed).whole()}));
      // The message can overtake the handshake's last word, and then the kernel's end is a reject.
      const rdma_cm_event_type end = caller.next().type;
      EXPECT_TRUE(end == RDMA_CM_EVENT_DISCONNECTED || end == RDMA_CM_EVENT_REJECTED) << end;
    }
  });
  EXPECT_EQ(server.counter("link_failures"), 6U);
  client.send(kLarge);
  EXPECT_EQ(server.finish(bystander), 0);
}

}  // namespace
}  // namespace sluice::api_test
