#include "wire/rails.hpp"

#include <gtest/gtest.h>

#include "test/wire/hex.hpp"

namespace sluice::wire {
namespace {

constexpr Dialect kWithRails{.version = 2};

std::vector<std::byte> bytes_of(const Announcement& announcement) {
  std::vector<std::byte> bytes(size_of(announcement), std::byte{0xee});
  encode(bytes, announcement);
  return bytes;
}

TEST(RailMessages, AnAnnouncementSurvivesARoundTripButNotTheLossOfAByte) {
  const IpRange ip = IpRange::parse("10.1.2.3/24").value();
  const Announcement sent{
      "mlx5_0:1",
      4,
      {{"mlx5_0:1", LinkLayer::ethernet, 100'000, ip.base(), ip},
       {"mlx5_1:2", LinkLayer::infiniband, 0, IpAddress::parse("fe80::1").value(), std::nullopt}}};
  const std::vector<std::byte> bytes = bytes_of(sent);
  EXPECT_EQ(bytes.size(), 88 + (2 * 112));
  EXPECT_EQ(decode(Ports{bytes}).value(), sent);
  EXPECT_FALSE(decode(Ports{Bytes{bytes}.first(bytes.size() - 1)}));
  EXPECT_FALSE(decode(bytes, Dialect{.version = 1}));
}

TEST(RailMessages, APortsNameCannotBreakALogLineOrARecord) {
  EXPECT_EQ(decode(Ports{bytes_of({"a\tb\n", 1, {}})}).value().port, "a?b?");
}

TEST(RailMessages, AHail) {
  std::vector<std::byte> bytes(kHailBytes, std::byte{0xee});
  const Greeting sent{0x0102, 3, "ab"};
  encode(bytes, sent);
  auto expected =
      test::hex("10 00 00 00 00 00 00 00 02 01 00 00 00 00 00 00 03 00 00 00 00 00 00 00 61 62");
  expected.resize(kHailBytes);
  EXPECT_EQ(bytes, expected);
  EXPECT_EQ(decode(Hail{bytes}).value(), sent);
}

TEST(RailMessages, ANoticeOfLoss) {
  std::vector<std::byte> bytes(kLostBytes, std::byte{0xee});
  encode(bytes, Lost{7, 2, Lost::Cause::path});
  EXPECT_EQ(bytes,
            test::hex("11 00 00 00 00 00 00 00 07 00 00 00 02 00 00 00 01 00 00 00 00 00 00 00"));
  EXPECT_EQ(std::get<Lost>(decode(bytes, kWithRails).value()).rail, 2U);
}

TEST(RailMessages, OnlyASideLinksOfferHasANumberAndItStillFitsRdmaCm) {
  Offer offer;
  offer.identity = Identity{{1}, 5, 0};
  EXPECT_EQ(encode(offer).size(), 52U);
  offer.identity->rail = 9;
  EXPECT_EQ(encode(offer).size(), 56U);
  EXPECT_EQ(decode_offer(encode(offer)).value(), offer);
}

}  // namespace
}  // namespace sluice::wire
