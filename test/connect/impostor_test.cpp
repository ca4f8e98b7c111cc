// Callers that would resume a session which is not theirs, from a recording of its handshakes.
#include "test/connect/recording.hpp"
#include "test/connect/traffic.hpp"
#include "test/connect/verbs_tap.hpp"
#include "test/soft/cm_rig.hpp"

namespace sluice::api_test {
namespace {

class Impostors : public ApiTest {
 protected:
  // An offer ends with the secret and the generation.
  static std::string with_wrong_secret(std::string redial) {
    redial.at(redial.size() - 5) ^= 1;
    redial.at(redial.size() - 4) = 100;
    return redial;
  }

  static void expect_undisturbed(Pair pair, const Traffic& traffic) {
    traffic.await_round();
    for (Process* side : {&pair.server, &pair.client}) {
      for (const char* name : {"connects", "peers", "lost_links", "resumes"}) {
        EXPECT_EQ(side->counter(name), 1U) << name;
      }
    }
    eventually("three refusals", [&] { return pair.server.counter("refused_peers") == 3; });
  }
};
RUN_WIRED(Impostors, kIbNative);

using CmImpostors = Impostors;
RUN_WIRED(CmImpostors, kRdmaNative, kRdmaNativeRoce);

TEST_P(Impostors, NeitherResumeNorDisturb) {
  Process& server = start_server();
  Relay relay{port_.port()};
  Process& client = start_client_at(relay.entrance());
  const auto [first, redial] = record_call_and_redial(relay, server, client);

  const Traffic traffic{server, client};
  for (const auto& [said, last_word] :
       {std::pair{first, ""}, {redial, ""}, {with_wrong_secret(redial), "SLC-"}}) {
    EXPECT_EQ(play_back(port_.port(), said), last_word);
  }
  expect_undisturbed({server, client}, traffic);
}

TEST_P(CmImpostors, NeitherResumeNorDisturb) {
  using Request = std::array<char, 52>;
  auto [server, client] =
      start_pair({.options = "rails=1"});  // The latest must be the main link's.
  const auto latest_request = [&client = client] {
    const Request request = client.run([](Node&) {
      Request copy{};
      EXPECT_EQ(latest_cm_request().size(), copy.size());
      latest_cm_request().copy(copy.data(), copy.size());
      return copy;
    });
    return std::string{request.begin(), request.end()};
  };
  const std::string first = latest_request();
  client.run([](Node&) { break_queue_pairs(); });
  const Traffic traffic{server, client};
  const std::string redial = latest_request();

  Process& impostor = spawn();
  for (const std::string& said : {first, redial, with_wrong_secret(redial)}) {
    Request request{};
    said.copy(request.data(), request.size());
    impostor.run([=, to = socket_address(host(), port_.port())](Node&) {
      soft::test::Side caller;
      caller.resolve(to);
      caller.connect({request.begin(), request.end()});
      caller.expect(RDMA_CM_EVENT_REJECTED);
    });
  }
  expect_undisturbed({server, client}, traffic);
}

}  // namespace
}  // namespace sluice::api_test
