// The bytes here are the wire format. Released peers depend on them: add cases, never change one.
#include "wire/message.hpp"

#include <gmock/gmock.h>

#include "test/support/property.hpp"
#include "test/wire/hex.hpp"
#include "wire/handshake.hpp"

namespace sluice::wire {
namespace {

using test::hex;

const Dialect kStock;
const Dialect kNative = [] {
  Offer offer;
  offer.features = kReadsPacks;
  return agree(offer, offer);
}();

std::vector<std::byte> encoded(std::size_t bytes, Flow flow, auto&& fill) {
  std::vector<std::byte> message(bytes, std::byte{0xee});
  fill(Space{message});
  stamp(message, flow);
  return message;
}

TEST(StockMessages, Unexpected) {
  const auto bytes = hex("02 00 00 00 03 00 00 00 05 00 00 00 00 00 00 00 68 69");
  EXPECT_EQ(bytes, encoded(18, {3, {}}, [](Space space) {
              std::memcpy(encode_eager(space, Type::unexpected, 5).data(), "hi", 2);
            }));
  const auto message = std::get<Unexpected>(decode(bytes, kStock).value());
  EXPECT_EQ(message.tag, 5);
  EXPECT_EQ(message.payload.size(), 2);
  EXPECT_EQ(flow_of(bytes, kStock).credits, 3);
}

TEST(StockMessages, Request) {
  const auto bytes =
      hex("03 00 00 00 00 00 00 00 05 00 00 00 00 00 00 00 22 11 00 00 00 00 00 00 00 00 04 00 00 "
          "00 00 00");
  EXPECT_EQ(bytes, encoded(kRequestBytes, {}, [](Space space) {
              encode(space, Request{5, TransferId{0x1122}, 262144});
            }));
  EXPECT_EQ(std::get<Request>(decode(bytes, kStock).value()).bytes, 262144);
}

TEST(StockMessages, ClearToSend) {
  const RemoteRange range{0x7f0000001000, 262144, 0xabcd};
  const auto bytes =
      hex("04 00 00 00 01 00 00 00 22 11 00 00 00 00 00 00 00 00 04 00 00 00 00 00 01 00 00 00 00 "
          "00 00 00 "
          "00 10 00 00 00 7f 00 00 00 00 04 00 cd ab 00 00");
  EXPECT_EQ(bytes, encoded(kGrantBytes, {1, {}}, [&](Space space) {
              encode(space, OneRangeGrant{TransferId{0x1122}, 0, false, range}, kStock);
            }));
  EXPECT_EQ(std::get<Grant>(decode(bytes, kStock).value()).ranges[0], range);
}

TEST(StockMessages, TheArraysOfAClearFollowOneAnotherAndItsPadIsIgnored) {
  const auto bytes =
      hex("04 00 00 00 00 00 00 00 01 00 00 00 00 00 00 00 30 00 00 00 00 00 00 00 02 00 00 00 ff "
          "ff ff ff "
          "a0 00 00 00 00 00 00 00 b0 00 00 00 00 00 00 00 10 00 00 00 20 00 00 00 01 00 00 00 02 "
          "00 00 00");
  const auto grant = std::get<Grant>(decode(bytes, kStock).value());
  EXPECT_EQ(grant.offset, 0);
  EXPECT_FALSE(grant.wants_invalidation);
  EXPECT_EQ(grant.ranges[0], (RemoteRange{0xa0, 0x10, 1}));
  EXPECT_EQ(grant.ranges[1], (RemoteRange{0xb0, 0x20, 2}));
}

TEST(NativeMessages, GrantWithAHold) {
  Holds holds;
  holds.set(Backlog::payloads, true);
  const auto bytes =
      hex("08 00 00 00 07 00 00 02 09 00 00 00 00 00 00 00 00 00 10 00 00 00 00 00 01 00 00 00 01 "
          "00 00 00 "
          "00 10 00 00 00 00 00 00 00 02 00 00 44 00 00 00");
  EXPECT_EQ(bytes, encoded(kGrantBytes, {7, holds}, [](Space space) {
              encode(space, OneRangeGrant{TransferId{9}, kMiB, true, {0x1000, 512, 0x44}}, kNative);
            }));
  const auto grant = std::get<Grant>(decode(bytes, kNative).value());
  EXPECT_EQ(grant.offset, kMiB);
  EXPECT_TRUE(grant.wants_invalidation);
  EXPECT_EQ(flow_of(bytes, kNative).credits, 7);
  EXPECT_EQ(flow_of(bytes, kNative).holds, holds);
  EXPECT_FALSE(decode(bytes, kStock));
}

TEST(NativeMessages, DoneRejectAndAbort) {
  const TransferId id{9};
  EXPECT_EQ(encoded(kDoneBytes, {}, [&](Space space) { encode(space, Done{id}); }),
            hex("05 00 00 00 00 00 00 00 09 00 00 00 00 00 00 00"));
  const auto reject =
      hex("09 00 00 00 00 00 00 00 09 00 00 00 00 00 00 00 02 00 00 00 00 00 00 00");
  const auto abort = hex("0a 00 00 00 00 00 00 00 09 00 00 00 00 00 00 00 01 00 00 00 00 00 00 00");
  EXPECT_EQ(reject, encoded(kStopBytes, {}, [&](Space space) {
              encode(space, Reject{id, StopReason::too_large});
            }));
  EXPECT_EQ(abort, encoded(kStopBytes, {},
                           [&](Space space) { encode(space, Abort{id, StopReason::cancelled}); }));
  EXPECT_EQ(std::get<Reject>(decode(reject, kNative).value()).reason, StopReason::too_large);
  EXPECT_EQ(std::get<Abort>(decode(abort, kNative).value()).id, id);
  EXPECT_FALSE(decode(reject, kStock));
  EXPECT_FALSE(decode(abort, kStock));
}

TEST(NativeMessages, APackPadsItsRecordsWithZeros) {
  const auto bytes =
      hex("0b 00 00 00 00 00 00 00 "
          "01 00 00 00 11 00 00 00 01 00 00 00 00 00 00 00 78 00 00 00 00 00 00 00 "
          "02 00 00 00 10 00 00 00 02 00 00 00 00 00 00 00");
  EXPECT_EQ(bytes, encoded(48, {}, [](Space space) {
              store(space, header(Type::pack));
              space = space.subspan(sizeof(Header));
              encode_eager(space, Type::eager, 1)[0] = std::byte{'x'};
              space = seal_record(space, 17);
              encode_eager(space, Type::unexpected, 2);
              seal_record(space, 16);
            }));
  Bytes records = std::get<Pack>(decode(bytes, kNative).value()).records;
  EXPECT_EQ(std::get<Eager>(decode(take_record(records).value(), kNative).value()).payload.size(),
            1);
  EXPECT_EQ(std::get<Unexpected>(decode(take_record(records).value(), kNative).value()).tag, 2);
  EXPECT_TRUE(records.empty());
}

TEST(Messages, NoLengthOrTypeTakesADecoderOutsideItsBytes) {
  test::check_property([] {
    auto bytes =
        *rc::gen::container<std::vector<std::uint8_t>>(rc::gen::inRange<std::uint8_t>(0, 3));
    if (bytes.size() >= 4) {
      std::fill_n(bytes.begin(), 4, 0);
      bytes[0] = *rc::gen::resize(100, rc::gen::inRange<std::uint8_t>(0, 13));
    }
    const Bytes whole = std::as_bytes(std::span{bytes});
    const auto message = decode(whole, kNative);
    if (!message) {
      RC_ASSERT(message.error().code == Errc::protocol);
    } else if (const auto* eager = std::get_if<Eager>(&*message)) {
      RC_ASSERT(eager->payload.size() + 16 == whole.size());
    } else if (const auto* grant = std::get_if<Grant>(&*message)) {
      RC_ASSERT(32 + (16 * grant->ranges.size()) == whole.size());
    } else {
      RC_ASSERT(whole.size() >= sizeof(Header));
    }
  });
}

}  // namespace
}  // namespace sluice::wire
