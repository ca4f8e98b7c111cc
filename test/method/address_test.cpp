// How addresses are written, named, counted and dropped.
#include <string>

#include "test/method/fixture.hpp"

namespace sluice::api_test {
namespace {

using Addresses = ApiTest;
RUN_WIRED(Addresses, kIbNative, kRdmaStock);

// A server's polling cycle, which is when BMI drops addresses.
bool is_known(Process& server, BMI_addr_t handle) {
  return server.run([=](Node&) {
    BMI_unexpected_info info{};
    int count = 0;
    EXPECT_EQ(BMI_testunexpected(1, &count, &info, 0), 0);
    return BMI_addr_rev_lookup_unexpected(handle) != std::string{"UNKNOWN"};
  });
}

int release_address(Process& server, BMI_addr_t handle) {
  return server.run([=](Node&) { return BMI_set_info(handle, BMI_DEC_ADDR_REF, nullptr); });
}

TEST_P(Addresses, EveryFormReachesTheServer) {
  Process& server = start_server();
  Process& client = spawn();
  const std::string where = host() + ":" + std::to_string(port_.port());
  for (const std::string& form :
       {address() + "/pvfs2-fs", scheme() + "-zone2://" + where, "tcp://" + where + "," + address(),
        address() + ",tcp://" + where, address() + " trailing"}) {
    SCOPED_TRACE(form);
    ASSERT_EQ(client.look_up(form), 0);
    greet(client, server);
    client.run([written = Text{form}](Node& node) {
      BMI_addr_t again = 0;
      EXPECT_EQ(BMI_addr_lookup(&again, written.c_str(), nullptr), 0);
      EXPECT_EQ(again, node.peer);
      EXPECT_STREQ(BMI_addr_rev_lookup(node.peer), written.c_str());
    });
  }
  if (host() != "127.0.0.1") return;
  ASSERT_EQ(client.look_up(address(port_, "localhost")), 0);
  greet(client, server);
}

TEST_P(Addresses, ReverseLookupsNameThePeer) {
  Process& server = start_server();
  Process& client = start_client();
  const auto name = [](Node& node) { return Text{BMI_addr_rev_lookup_unexpected(node.peer)}; };
  EXPECT_STREQ(client.run(name).c_str(), "(unconnected)");
  greet(client, server);
  EXPECT_EQ(client.run(name).c_str(), host() + ":" + std::to_string(port_.port()));
  EXPECT_TRUE(std::string{server.run(name).c_str()}.starts_with(host() + ":"));
  server.run([](Node& node) { EXPECT_EQ(BMI_addr_rev_lookup(node.peer), nullptr); });
}

TEST_P(Addresses, AServerCanCallItself) {
  Process& server = start_server();
  ASSERT_EQ(server.look_up(address()), 0);
  server.run([](Node& node) {
    Message message = kLarge;
    node.receive(message);
    node.send_unexpected({});
    const BMI_addr_t looked_up = node.peer;
    message.peer = node.take_unexpected({});
    EXPECT_NE(message.peer, looked_up);
    node.send(message);
    node.finish_all();
  });
}

TEST_P(Addresses, ALivingClientKeepsItsAddressAtACountOfZero) {
  Process& server = start_server();
  Process& client = start_client();
  const BMI_addr_t handle = greet(client, server);
  EXPECT_EQ(release_address(server, handle), 0);
  EXPECT_EQ(release_address(server, handle), -BMI_EINVAL);
  EXPECT_TRUE(is_known(server, handle));
  EXPECT_EQ(greet(client, server), handle);
}

TEST_P(Addresses, ADepartedClientsAddressLastsWhileItIsCounted) {
  Process& server = start_server({.options = "peer_timeout_ms=2000"});
  Process& counted = start_client();
  Process& uncounted = start_client();
  const BMI_addr_t kept = greet(counted, server);
  const BMI_addr_t dropped = greet(uncounted, server);
  EXPECT_EQ(release_address(server, dropped), 0);
  dismiss(counted);
  dismiss(uncounted);
  eventually("the drop", [&] { return !is_known(server, dropped); });
  EXPECT_EQ(server.finish(server.send({.peer = dropped})), -BMI_EPROTO);

  EXPECT_TRUE(is_known(server, kept));
  EXPECT_EQ(server.finish(server.send({.peer = kept})), -BMI_ECONNRESET);
  EXPECT_EQ(server.finish(server.receive({.peer = kept})), -BMI_ECONNRESET);
  EXPECT_EQ(release_address(server, kept), 0);
  eventually("the drop", [&] { return !is_known(server, kept); });
}

TEST_P(Addresses, ExportRulesSeeTheClientsAddress) {
  Process& server = start_pair().server;
  const auto query = [&](const std::string& range, int prefix_bits) {
    return server.run([=, written = Text{scheme() + "://" + range}](Node& node) {
      return BMI_query_addr_range(node.peer, written.c_str(), prefix_bits);
    });
  };
  const std::string first_byte = host().substr(0, host().find('.'));
  EXPECT_EQ(query(first_byte + ".*", -1), 1);
  EXPECT_EQ(query("*", -1), 1);
  EXPECT_EQ(query(host(), -1), 1);
  EXPECT_EQ(query(host(), 32), 1);
  EXPECT_EQ(query(first_byte + ".255.0.0", 8), 1);
  EXPECT_EQ(query("240.*", -1), 0);
  EXPECT_EQ(query("240.0.0.0", 8), 0);
  EXPECT_EQ(query("nonsense", 8), -BMI_EINVAL);
  EXPECT_EQ(query(host(), 33), -BMI_EINVAL);
}

}  // namespace
}  // namespace sluice::api_test
