#include "connect/key_exchange.hpp"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "connect/open_challenges.hpp"
#include "test/support/key_files.hpp"

namespace sluice::connect {
namespace {

using testing::HasSubstr;

KeyExchange end_with_keys(std::string_view letters, std::uint8_t nonce = 1,
                          KeyExchange::Peer peer = KeyExchange::Peer::needs_key) {
  return {parse_keys(test::key_lines(letters)).value_or(Keys{}), peer, {nonce}};
}

wire::Offer offer_of(const KeyExchange& end) {
  wire::Offer offer;
  offer.features = end.features();
  offer.challenge = end.challenge();
  return wire::decode_offer(encode(offer)).value();
}

Transcript saying(std::string_view terms) {
  return Transcript{"ib"}.add(std::as_bytes(std::span{terms}));
}

// The letter of the key that both ends come to, or '-'.
char key_between(std::string_view connectors, std::string_view acceptors) {
  const KeyExchange connector = end_with_keys(connectors);
  const KeyExchange acceptor = end_with_keys(acceptors, 2);
  const Transcript said = saying("terms");
  const wire::Response response = connector.respond(offer_of(acceptor), said).value();
  const Result<Key> key = acceptor.check_response(said, response);
  if (!key) return '-';
  EXPECT_EQ(connector.check_confirmation(said, KeyExchange::confirm(*key, said, response)).value(),
            key->fingerprint());
  return *std::ranges::find_if(
      acceptors, [&](char letter) { return Key::parse(std::string(32, letter)).value() == *key; });
}

TEST(KeyExchange, EachStageOfARotationMeetsTheNext) {
  EXPECT_EQ(key_between("a", "a"), 'a');
  EXPECT_EQ(key_between("a", "ab"), 'a');
  EXPECT_EQ(key_between("ab", "a"), 'a');
  EXPECT_EQ(key_between("ab", "ab"), 'b');
  EXPECT_EQ(key_between("ab", "bc"), 'b');
  EXPECT_EQ(key_between("b", "ab"), 'b');
  EXPECT_EQ(key_between("a", "b"), '-');
  EXPECT_EQ(key_between("ab", "cd"), '-');
}

// Worked out from the manual's words, with Python's hmac.
TEST(KeyExchange, HasTheseBytes) {
  const KeyExchange end = end_with_keys("a");
  const wire::Response response = end.respond(offer_of(end), saying("terms")).value();
  const auto in_hex = [](const auto& bytes) {
    return text("{:02x}",
                fmt::join(std::bit_cast<std::array<std::uint8_t, sizeof bytes>>(bytes), ""));
  };
  EXPECT_EQ(in_hex(encode(response)),
            "534c434b00000000"
            "01000000000000000000000000000000"
            "2c31928d4356e0fe55127f7767e42e1d"
            "2c31928d4356e0fe55127f7767e42e1d");
  EXPECT_EQ(wire::decode_response(encode(response)), response);
  const Key key = end.check_response(saying("terms"), response).value();
  EXPECT_EQ(in_hex(KeyExchange::confirm(key, saying("terms"), response)),
            "4994304fb7e8c7e7891d3701a0691859");
}

TEST(KeyExchange, AProofHoldsForNoOtherTermsNonceOrRole) {
  const KeyExchange end = end_with_keys("a");
  const Transcript said = saying("terms");
  wire::Response response = end.respond(offer_of(end), said).value();
  const Signature confirmation =
      KeyExchange::confirm(end.check_response(said, response).value(), said, response);
  EXPECT_FALSE(end.check_response(saying("other"), response));
  EXPECT_FALSE(end.check_confirmation(saying("other"), confirmation));
  EXPECT_FALSE(end_with_keys("a", 2).check_confirmation(said, confirmation));
  EXPECT_FALSE(end.check_confirmation(said, response.signatures[0]));
  response.signatures = {confirmation, confirmation};
  EXPECT_FALSE(end.check_response(said, response));
}

TEST(KeyExchange, BothEndsKnowWhenAKeyIsLacking) {
  const KeyExchange strict = end_with_keys("a");
  const KeyExchange lenient = end_with_keys("a", 1, KeyExchange::Peer::may_be_keyless);
  const KeyExchange keyless;
  EXPECT_THAT(strict.is_due(offer_of(keyless)).error().message, HasSubstr("peer has no key"));
  EXPECT_THAT(keyless.is_due(offer_of(strict)).error().message, HasSubstr("demands a key"));
  EXPECT_THAT(strict.is_due(std::nullopt).error().message, HasSubstr("stock protocol"));
  EXPECT_FALSE(lenient.is_due(std::nullopt).value());
  EXPECT_FALSE(keyless.is_due(offer_of(lenient)).value());
  EXPECT_TRUE(lenient.is_due(offer_of(lenient)).value());
}

TEST(OpenChallenges, AreForOneCallerOneUseAndALimitedTime) {
  const IpAddress caller = IpAddress::from_ipv4({10, 0, 0, 1});
  const Instant now{};
  OpenChallenges open;
  for (std::size_t i = 0; i <= OpenChallenges::kMost; ++i) open.add({caller, {}, saying(""), now});
  EXPECT_EQ(open.find(0, caller, now), nullptr);
  EXPECT_EQ(open.find(open.next_number(), caller, now), nullptr);
  EXPECT_EQ(open.find(1, {}, now), nullptr);
  EXPECT_NE(open.find(1, caller, now), nullptr);
  open.close(1);
  EXPECT_EQ(open.find(1, caller, now), nullptr);
  EXPECT_NE(open.find(2, caller, now + OpenChallenges::kLifetime), nullptr);
  EXPECT_EQ(open.find(2, caller, now + (2 * OpenChallenges::kLifetime)), nullptr);
}

}  // namespace
}  // namespace sluice::connect
