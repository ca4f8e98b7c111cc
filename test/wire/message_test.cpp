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

const Dialect kResumable{.version = 2, .packs = true};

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

TEST(Version2Messages, ASerialFollowsTheType) {
  const auto bytes = hex("05 00 02 01 03 00 00 00 09 00 00 00 00 00 00 00");
  EXPECT_EQ(bytes, encoded(kDoneBytes, {3, {}, 0x0102},
                           [](Space space) { encode(space, Done{TransferId{9}}); }));
  EXPECT_EQ(flow_of(bytes, kResumable).serial, 0x0102);
  EXPECT_EQ(std::get<Done>(decode(bytes, kResumable).value()).id, TransferId{9});
}

TEST(Version2Messages, Receipts) {
  const TransferId id{0x0109};
  const auto whole = hex("0c 00 00 00 02 00 00 00 09 01 00 00 00 00 00 00 00 00 00 00 00 00 00 00");
  const auto failed =
      hex("0c 00 00 00 00 00 00 00 09 01 00 00 00 00 00 00 02 00 00 00 00 00 00 00");
  EXPECT_EQ(whole,
            encoded(kStopBytes, {2, {}}, [&](Space space) { encode(space, Receipt{id, {}}); }));
  EXPECT_EQ(failed, encoded(kStopBytes, {}, [&](Space space) {
              encode(space, Receipt{id, StopReason::too_large});
            }));
  EXPECT_EQ(std::get<Receipt>(decode(whole, kResumable).value()).id, id);
  EXPECT_FALSE(std::get<Receipt>(decode(whole, kResumable).value()).failure);
  EXPECT_EQ(std::get<Receipt>(decode(failed, kResumable).value()).failure, StopReason::too_large);
}

TEST(Version2Messages, ResumeCountsIn64Bits) {
  constexpr std::uint64_t kCount = 0x0807060504030201;
  const auto bytes = hex("0d 00 00 00 00 00 00 01 01 02 03 04 05 06 07 08");
  EXPECT_EQ(bytes, encoded(kResumeBytes, {0, Holds{1}},
                           [](Space space) { encode(space, Resume{kCount}); }));
  EXPECT_EQ(std::get<Resume>(decode(bytes, kResumable).value()).received, kCount);
}

TEST(Version2Messages, ACreditRequestIsOnlyAHeader) {
  const auto bytes = hex("0e 00 00 00 03 00 00 00");
  EXPECT_EQ(bytes, encoded(sizeof(Header), {3, {}},
                           [](Space space) { store(space, header(Type::credit_request)); }));
  EXPECT_TRUE(std::holds_alternative<CreditRequest>(decode(bytes, kResumable).value()));
}

TEST(Version2Messages, AreRefusedInOlderDialectsOrCutShortOrPacked) {
  for (const auto& [type, length] : {std::pair{Type::receipt, kStopBytes},
                                     {Type::resume, kResumeBytes},
                                     {Type::credit_request, sizeof(Header)}}) {
    std::vector<std::byte> bytes(length);
    store(bytes, header(type));
    EXPECT_TRUE(decode(bytes, kResumable));
    EXPECT_FALSE(decode(bytes, kNative));
    EXPECT_FALSE(decode(bytes, kStock));
    EXPECT_FALSE(decode(Bytes{bytes}.first(length - 1), kResumable));
    seal_record(bytes, length);
    Bytes records = bytes;
    EXPECT_FALSE(take_record(records));
  }
}

// Two releases that differed in this would lose or double a message at their first resume.
TEST(Version2Messages, TheCountedTypesAreFixed) {
  std::vector<std::uint16_t> counted;
  for (std::uint16_t type = 0; type < 256; ++type) {
    if (is_counted(Type{type})) counted.push_back(type);
  }
  EXPECT_THAT(counted, testing::ElementsAre(1, 2, 3, 9, 10, 11, 12));
}

TEST(Messages, NoLengthOrTypeTakesADecoderOutsideItsBytes) {
  test::check_property([] {
    auto bytes =
        *rc::gen::container<std::vector<std::uint8_t>>(rc::gen::inRange<std::uint8_t>(0, 3));
    if (bytes.size() >= 4) {
      std::fill_n(bytes.begin(), 4, 0);
      bytes[0] = *rc::gen::resize(100, rc::gen::inRange<std::uint8_t>(0, 16));
    }
    const Bytes whole = std::as_bytes(std::span{bytes});
    const auto message = decode(whole, *rc::gen::element(kNative, kResumable));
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
