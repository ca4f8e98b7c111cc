// A conversation in version 1 of the native dialect, byte for byte. A peer of that version may be
// met for ever, so these bytes never change.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "test/protocol/hostile_peer.hpp"
#include "test/protocol/scene.hpp"
#include "test/wire/hex.hpp"

namespace sluice::simulation {
namespace {

class NativeVersion1 : public Scene {
 protected:
  void say(const char* digits) { EXPECT_EQ(peer.send(test::hex(digits)), IBV_WC_SUCCESS); }

  // A dot stands for a digit that is not the protocol's to fix: credits, addresses and keys.
  Message hear(wire::Type type, const char* digits) {
    Message heard = peer.take(type);
    std::string written;
    for (const std::byte each : heard) {
      written += fmt::format("{}{:02x}", written.empty() ? "" : " ", std::to_integer<int>(each));
    }
    EXPECT_THAT(written, testing::MatchesRegex(digits));
    return heard;
  }

  const protocol::Operation* post(protocol::Kind kind, wire::Tag tag, std::string& text) {
    const protocol::Posting posting{{text.data(), text.size()}, nullptr, tag, kind, kUnwatched};
    return peer.peer().post(posting);
  }

  static constexpr protocol::ContextId kUnwatched = 1;
  std::string large = std::string(40'000, '-');
  HostilePeer peer{cluster, "profile=tavor", node()};
};
INSTANTIATE_TEST_SUITE_P(, NativeVersion1, testing::Values(Variant{"tavor", kVersion1}),
                         name_variant);

TEST_P(NativeVersion1, SmallMessagesAPackAndGoodbyes) {
  std::string hello = "hello";
  post(protocol::Kind::send_unexpected, 5, hello);
  hear(wire::Type::unexpected, "02 00 00 00 .. 00 00 00 05 00 00 00 00 00 00 00 68 65 6c 6c 6f");

  std::array<std::string, 3> rooms{"...", "...", "..."};
  for (std::string& room : rooms) post(protocol::Kind::receive, 6, room);
  say("01 00 00 00 01 00 00 00 06 00 00 00 00 00 00 00 61 62 63");
  say("0b 00 00 00 00 00 00 00 "
      "01 00 00 00 11 00 00 00 06 00 00 00 00 00 00 00 64 00 00 00 00 00 00 00 "
      "01 00 00 00 12 00 00 00 06 00 00 00 00 00 00 00 65 66 00 00 00 00 00 00");
  EXPECT_THAT(rooms, testing::ElementsAre("abc", "d..", "ef."));

  say("07 00 00 00 00 00 00 00");
  cluster.run_for(1s);
  EXPECT_TRUE(peer.was_cut_off());
}

TEST_P(NativeVersion1, ATransferToThisRelease) {
  const protocol::Operation* const receive = post(protocol::Kind::receive, 8, large);
  say("03 00 00 00 00 00 00 00 08 00 00 00 00 00 00 00 07 00 00 00 00 00 00 00 "
      "30 75 00 00 00 00 00 00");
  const Message grant =
      hear(wire::Type::grant,
           "08 00 00 00 .. 00 00 00 07 00 00 00 00 00 00 00 00 00 00 00 00 00 00 00 "
           "01 00 00 00 00 00 00 00 .. .. .. .. .. .. .. .. 30 75 00 00 .. .. .. ..");
  const auto range = std::get<wire::Grant>(wire::decode(grant, peer.dialect()).value()).ranges[0];
  EXPECT_EQ(peer.access(IBV_WR_RDMA_WRITE, range), IBV_WC_SUCCESS);
  say("05 00 00 00 01 00 00 00 07 00 00 00 00 00 00 00");
  EXPECT_TRUE(receive->finished);
  EXPECT_EQ(large, std::string(30'000, '\xee') + std::string(10'000, '-'));
}

TEST_P(NativeVersion1, ThisReleaseRejectsATransfer) {
  post(protocol::Kind::receive, 8, large);
  say("03 00 00 00 00 00 00 00 08 00 00 00 00 00 00 00 07 00 00 00 00 00 00 00 "
      "41 9c 00 00 00 00 00 00");
  hear(wire::Type::reject,
       "09 00 00 00 .. 00 00 00 07 00 00 00 00 00 00 00 02 00 00 00 00 00 00 00");
  say("0a 00 00 00 01 00 00 00 07 00 00 00 00 00 00 00 02 00 00 00 00 00 00 00");
  EXPECT_FALSE(peer.was_cut_off());
}

TEST_P(NativeVersion1, ASmallMessageIsHeldThenRejectedAndAborted) {
  say("06 00 00 00 00 00 00 02");
  std::string small = "abc";
  const protocol::Operation* const send = post(protocol::Kind::send, 9, small);
  hear(wire::Type::request,
       "03 00 00 00 .. 00 00 00 09 00 00 00 00 00 00 00 01 00 00 00 00 00 00 00 "
       "03 00 00 00 00 00 00 00");
  say("09 00 00 00 01 00 00 02 01 00 00 00 00 00 00 00 01 00 00 00 00 00 00 00");
  hear(wire::Type::abort,
       "0a 00 00 00 .. 00 00 00 01 00 00 00 00 00 00 00 01 00 00 00 00 00 00 00");
  ASSERT_NE(send, nullptr);
  EXPECT_EQ(send->outcome, Errc::cancelled);
}

}  // namespace
}  // namespace sluice::simulation
