// Recording a client's ib:// handshakes, and playing them to its server again.
#pragma once

#include <string>
#include <utility>

#include "test/connect/relay.hpp"
#include "test/connect/verbs_tap.hpp"
#include "test/method/fixture.hpp"

namespace sluice::api_test {

// All that the client says in its first call, and in one redial.
inline std::pair<std::string, std::string> record_call_and_redial(Relay& relay, Process& server,
                                                                  Process& client) {
  client.send_unexpected({});
  std::string first = relay.pass();
  server.take_unexpected({});
  client.run([](Node& node) {
    break_queue_pairs();
    node.send_unexpected({});
  });
  std::string redial = relay.pass();
  server.take_unexpected({});
  return {std::move(first), std::move(redial)};
}

// Returns the server's last word, or nothing if it hangs up.
inline std::string play_back(std::uint16_t server_port, const std::string& said) {
  const Socket call = Socket::connect(server_port);
  call.write(said);
  EXPECT_EQ(call.read(kHelloBytes + kSyncBytes).substr(kHelloBytes), "SLC!");
  read_offer(call);
  return call.read(kSyncBytes);
}

}  // namespace sluice::api_test
