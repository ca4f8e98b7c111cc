// With a shared key only members get in, and members notice nothing.
#include <list>

#include "test/connect/recording.hpp"
#include "test/connect/traffic.hpp"
#include "test/connect/verbs_tap.hpp"
#include "test/soft/cm_rig.hpp"
#include "test/support/key_files.hpp"

namespace sluice::api_test {
namespace {

class Members : public ApiTest {
 protected:
  Environment keys(std::string_view letters, const std::string& more = "") {
    return {.options = "key_file=" + files_.emplace_back(test::key_lines(letters)).path() + more};
  }

  static void expect_refused(Pair pair, const char* server_says, const char* client_says) {
    const Deadline deadline{1s};
    EXPECT_PRED1(is_retryable, pair.client.finish(pair.client.send_unexpected({})));
    EXPECT_TRUE(deadline.met());
    EXPECT_TRUE(pair.server.logs(server_says));
    EXPECT_TRUE(pair.client.logs(client_says));
    EXPECT_EQ(pair.client.counter("connects"), 0U);
  }

  static void expect_nobody_got_in(Process& server, std::uint64_t refusals) {
    EXPECT_EQ(server.counter("connects"), 0U);
    EXPECT_EQ(server.counter("key_refusals"), refusals);
  }

  // Each refusal must leave the one session as it is.
  static void expect_undisturbed(Pair pair, const Traffic& traffic, std::uint64_t refusals) {
    traffic.await_round();
    eventually("the refusals", [&] { return pair.server.counter("key_refusals") == refusals; });
    EXPECT_EQ(pair.server.counter("connects"), 1U);
    EXPECT_EQ(pair.server.counter("lost_links"), 1U);
  }

 private:
  std::list<test::TemporaryFile> files_;
};
RUN_WIRED(Members, kIbNative, kRdmaNative, kRdmaNativeRoce);

using TcpMembers = Members;
RUN_WIRED(TcpMembers, kIbNative);

using CmMembers = Members;
RUN_WIRED(CmMembers, kRdmaNative, kRdmaNativeRoce);

TEST_P(Members, ConverseAndResumeWithEitherKeyOfTwo) {
  Process& server = start_server(keys("ab"));
  for (const char* letters : {"a", "cb"}) {
    Process& client = start_client(keys(letters));
    greet(client, server);
    for (Process* victim : {&server, &client}) {
      victim->run([](Node&) { break_queue_pairs(); });
      converse(client, server);
    }
    EXPECT_EQ(client.counter("connects"), 1U);
    dismiss(client);
  }
  EXPECT_EQ(server.counter("key_refusals"), 0U);
}

TEST_P(Members, HaveFurtherRailsAndAreNeverCountedAsRefused) {
  NEEDS_SOFT_ADAPTER();
  auto [server, client] = start_pair({keys("a").options, "devices=2"});
  eventually("a second rail", [&server = server, &client = client] {
    converse(client, server);
    return server.counter("side_rails") == 1;
  });
  EXPECT_EQ(server.counter("refused_peers"), 0U);
}

TEST_P(Members, RefuseAWrongKeyEvenFromAKeylessAddress) {
  Process& server = start_server(keys("a", ",keyless=*"));
  expect_refused({server, start_client(keys("bc"))}, "has another key", "has another key");
  expect_nobody_got_in(server, 1);
}

TEST_P(Members, RefuseAClientWithNoKeyOrTheStockProtocol) {
  Process& server = start_server(keys("a", ",keyless=203.0.113.0/24"));
  expect_refused({server, start_client()}, "has no key", "demands a key");
  expect_refused({server, start_client({.options = "dialect=stock"})}, "stock protocol",
                 "cannot connect");
  expect_nobody_got_in(server, 2);
}

TEST_P(Members, RefuseAServerWithNoKey) {
  Process& server = start_server();
  expect_refused({server, start_client(keys("a"))}, "demands a key", "has no key");
  expect_nobody_got_in(server, 1);
}

TEST_P(Members, RefuseAStockServer) {
  Process& server = start_server({.options = "dialect=stock"});
  expect_refused({server, start_client(keys("a"))}, "", "stock protocol");
  EXPECT_EQ(server.counter("messages_received") + server.counter("backlog_bytes"), 0U);
}

TEST_P(Members, LetKeylessClientsIn) {
  Process& server = start_server(keys("a", ",keyless=*"));
  for (const char* options : {"", "dialect=stock"}) {
    Process& client = start_client({.options = options});
    greet(client, server);
    converse(client, server);
  }
}

TEST_P(Members, CallAKeylessServer) {
  Process& server = start_server();
  Process& client = start_client(keys("a", ",keyless=*"));
  greet(client, server);
  converse(client, server);
}

TEST_P(Members, DoNotStartWithoutASoundKeyFile) {
  const test::TemporaryFile open_to_all{test::key_lines("a"), 0644};
  const test::TemporaryFile too_short{"secret\n"};
  for (const auto& [path, cause] : {std::pair{open_to_all.path(), "every user may read"},
                                    {too_short.path(), "too short"},
                                    {"/no/such/key", "No such file"}}) {
    Process& server = spawn({.options = "key_file=" + path});
    EXPECT_LT(server.listen(method(), address()), 0);
    EXPECT_TRUE(server.logs(cause));
  }
}

TEST_P(TcpMembers, KeepTheirPlacesFromStrangersWhoStall) {
  Process& server = start_server(keys("a", ",max_peers=1"));
  const Socket stranger = Socket::connect(port_.port());
  stranger.write(std::string(16, '\1') + std::string{"\5\0\0\0SLC?", 8});
  ASSERT_EQ(stranger.read(kHelloBytes + kSyncBytes).substr(kHelloBytes), "SLC!");
  greet(start_client(keys("a")), server);
  Process& one_too_many = start_client(keys("a"));
  EXPECT_PRED1(is_retryable, one_too_many.finish(one_too_many.send_unexpected({})));
  EXPECT_TRUE(server.logs("(max_peers)"));
}

TEST_P(TcpMembers, RefuseOffersThatWereEditedOnTheWay) {
  Process& server = start_server(keys("a"));
  Relay relay{port_.port()};
  relay.with_keys = true;
  Process& client = start_client_at(relay.entrance(), keys("a"));
  const Ticket send = client.send_unexpected({});
  relay.pass([](std::string& offer) { offer += "unsigned"; });
  EXPECT_PRED1(is_retryable, client.finish(send));
  expect_nobody_got_in(server, 1);
}

TEST_P(TcpMembers, RefuseAServerThatOnlyClaimsTheKey) {
  start_server(keys("b"));
  const Socket entrance = Socket::reserve_port();
  entrance.listen();
  Process& client = start_client_at(entrance, keys("a"));
  client.run([](Node&) {
    when_next(Milestone::connected, [] { std::fputs("it has connected\n", stderr); });
  });
  const Ticket send = client.send_unexpected({});
  const Socket near = entrance.accept();
  const Socket far = Socket::connect(port_.port());
  far.write(near.read(kHelloBytes + kSyncBytes));
  near.write(far.read(kHelloBytes + kSyncBytes));
  near.write(read_offer(far));
  read_offer(near);
  near.write("SLC." + near.read(kResponseBytes).substr(kResponseBytes - kConfirmationBytes));
  EXPECT_PRED1(is_retryable, client.finish(send));
  EXPECT_TRUE(client.logs("has not proved it"));
  EXPECT_EQ(client.log().find("it has connected"), std::string::npos);
}

TEST_P(TcpMembers, AreNotDisturbedByReplaysOrByWhoeverSawTheSecret) {
  Process& server = start_server(keys("a", ",keyless=*"));
  Relay relay{port_.port()};
  relay.with_keys = true;
  Process& client = start_client_at(relay.entrance(), keys("a", ",rails=1"));
  auto [first, redial] = record_call_and_redial(relay, server, client);

  redial.at(redial.size() - kResponseBytes - 4) = 100;  // A generation that would take over.
  std::string keyless = redial.substr(0, redial.size() - kResponseBytes);
  keyless.at(kHelloBytes + kSyncBytes + kFeaturesAt + 1) &= ~0x0c;
  const Traffic traffic{server, client};
  for (const auto& [said, last_word] :
       {std::pair{first, "SLCx"}, {redial, "SLCx"}, {keyless, ""}}) {
    EXPECT_EQ(play_back(port_.port(), said), last_word);
  }
  expect_undisturbed({server, client}, traffic, 3);
  EXPECT_TRUE(server.logs("its session had one"));
}

TEST_P(CmMembers, RefuseAProofThatWasMadeForAnotherPort) {
  Process& server = start_server(keys("a"));
  const Socket decoy = Socket::reserve_port();
  Process& go_between = spawn();
  static std::optional<soft::test::Side> listener;
  go_between.run([at = socket_address(host(), decoy.port())](Node&) mutable {
    rdma_cm_id* const id = listener.emplace().new_id();
    ASSERT_EQ(rdma_bind_addr(id, reinterpret_cast<sockaddr*>(&at)), 0);
    ASSERT_EQ(rdma_listen(id, 1), 0);
  });
  Process& client = start_client_at(decoy, keys("a"));
  const Ticket send = client.send_unexpected({});
  go_between.run([to = socket_address(host(), port_.port())](Node&) {
    for (int request = 0; request < 2; ++request) {
      soft::test::Event asked = listener->next();
      soft::test::Side caller;
      caller.resolve(to);
      asked.data.resize(kResponseBytes);
      caller.connect(asked.data);
      soft::test::Event reply = caller.next();
      ASSERT_EQ(reply.type, RDMA_CM_EVENT_REJECTED);
      reply.data.resize(64);
      rdma_reject(asked.id, reply.data.data(), 64);
    }
  });
  EXPECT_PRED1(is_retryable, client.finish(send));
  expect_nobody_got_in(server, 1);
  go_between.run([](Node&) { listener.reset(); });
}

TEST_P(CmMembers, AreNotDisturbedByReplays) {
  using Request = std::array<std::uint8_t, kResponseBytes>;
  auto [server, client] = start_pair(keys("a", ",rails=1"));
  client.run([](Node&) { break_queue_pairs(); });
  const Traffic traffic{server, client};
  const Request response = client.run([](Node&) {
    Request copy{};
    std::ranges::copy(latest_cm_request().substr(0, copy.size()), copy.begin());
    return copy;
  });
  const std::size_t queue_pairs = server.run([](Node&) { return live_queue_pairs(); });

  spawn().run([=, to = socket_address(host(), port_.port())](Node&) {
    const auto rejection_of = [&](const soft::test::Bytes& request) {
      soft::test::Side caller;
      caller.resolve(to);
      caller.connect(request);
      const soft::test::Event reply = caller.next();
      EXPECT_EQ(reply.type, RDMA_CM_EVENT_REJECTED);
      return reply.data;
    };
    soft::test::Bytes replay{response.begin(), response.end()};
    EXPECT_NE(rejection_of(replay).at(kFeaturesAt + 1) & 0x40, 0);

    // The same, under the number of a challenge that is open.
    soft::test::Bytes offer{'S', 'L', 'C', 'E', 32, 0, 2, 0, 1, 0, 0, 0, 0, 4, 0, 0, 0, 64};
    offer.resize(32);
    offer[24] = 20;
    std::copy_n(rejection_of(offer).begin() + 32, 4, replay.begin() + 4);
    EXPECT_NE(rejection_of(replay).at(kFeaturesAt + 1) & 0x20, 0);
  });
  expect_undisturbed({server, client}, traffic, 2);
  EXPECT_LE(server.run([](Node&) { return live_queue_pairs(); }), queue_pairs);
  EXPECT_TRUE(server.logs("a challenge that is not open"));
}

}  // namespace
}  // namespace sluice::api_test
