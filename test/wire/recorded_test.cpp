// Bytes recorded between two stock OrangeFS 2.10.0 processes over ib:// on Soft-RoCE. Over rdma://
// the same conversation gave the same messages, but for ids, addresses and keys.
#include <gmock/gmock.h>

#include <cstring>

#include "test/wire/hex.hpp"
#include "wire/handshake.hpp"
#include "wire/message.hpp"

namespace sluice::wire {
namespace {

// One message, with what Sluice makes of it.
template <typename Expected>
class Recorded {
 public:
  explicit Recorded(const char* digits) : bytes_{test::hex(digits)} {}

  [[nodiscard]] Expected message() const { return std::get<Expected>(decode(bytes_, {}).value()); }
  [[nodiscard]] std::uint32_t credits() const { return flow_of(bytes_, {}).credits; }

  void expect_same_from(auto&& encoder) const {
    std::vector<std::byte> ours(bytes_.size(), std::byte{0xee});
    encoder(Space{ours});
    stamp(ours, flow_of(bytes_, {}));
    EXPECT_EQ(ours, bytes_);
  }

 private:
  std::vector<std::byte> bytes_;
};

std::string text_of(Bytes payload) {
  return {reinterpret_cast<const char*>(payload.data()), payload.size()};
}

constexpr TransferId kConnectorsTransfer{0x5641404a1cf0};
constexpr TransferId kAcceptorsTransfer{0x5579e226eda0};

TEST(RecordedStock, HelloOnRoce) {
  const auto bytes = test::hex("fe 80 00 00 00 00 00 00 f0 d0 66 ff fe 2b 3e 2e 11 00 00 00");
  const Hello hello = decode_hello(Bytes{bytes}.first<kHelloBytes>(), LinkLayer::ethernet).value();
  EXPECT_EQ(hello.gid, IpAddress::parse("fe80::f0d0:66ff:fe2b:3e2e").value());
  EXPECT_EQ(hello.queue_pair, 0x11);
  EXPECT_THAT(encode(hello, LinkLayer::ethernet), testing::ElementsAreArray(bytes));
}

// This one is from the soft adapter. The bytes after the LID are left over on the peer's stack.
TEST(RecordedStock, HelloOnInfiniBand) {
  const auto bytes = test::hex("01 00 00 00 00 00 00 00 ae 85 aa 1f da 7f 00 00 02 40 02 00");
  const Hello hello =
      decode_hello(Bytes{bytes}.first<kHelloBytes>(), LinkLayer::infiniband).value();
  EXPECT_EQ(hello.lid, 1);
  EXPECT_EQ(hello.gid, Gid{});
  EXPECT_EQ(hello.queue_pair, 0x24002);
}

TEST(RecordedStock, SyncWord) {
  const auto bytes = test::hex("00 00 00 00");
  EXPECT_EQ(decode_sync(Bytes{bytes}.first<kSyncBytes>()), SyncWord::stock);
  EXPECT_THAT(encode(SyncWord::stock), testing::ElementsAreArray(bytes));
}

TEST(RecordedStock, Unexpected) {
  const Recorded<Unexpected> recorded{
      "02 00 00 00 00 00 00 00 05 00 00 00 00 00 00 00 68 65 6c 6c 6f"};
  EXPECT_EQ(recorded.message().tag, 5);
  EXPECT_EQ(text_of(recorded.message().payload), "hello");
  recorded.expect_same_from([](Space space) {
    std::memcpy(encode_eager(space, Type::unexpected, 5).data(), "hello", 5);
  });
}

TEST(RecordedStock, Eager) {
  const Recorded<Eager> recorded{"01 00 00 00 00 00 00 00 06 00 00 00 00 00 00 00 61 62 63"};
  EXPECT_EQ(recorded.message().tag, 6);
  EXPECT_EQ(text_of(recorded.message().payload), "abc");
  recorded.expect_same_from(
      [](Space space) { std::memcpy(encode_eager(space, Type::eager, 6).data(), "abc", 3); });
}

TEST(RecordedStock, CreditAfterSeventeenMessages) {
  const Recorded<Credit> recorded{"06 00 00 00 11 00 00 00"};
  EXPECT_NO_THROW(static_cast<void>(recorded.message()));
  EXPECT_EQ(recorded.credits(), 17);
  recorded.expect_same_from([](Space space) { store(space, header(Type::credit)); });
}

TEST(RecordedStock, RequestToSend) {
  const Recorded<Request> recorded{
      "03 00 00 00 01 00 00 00 08 00 00 00 00 00 00 00 a0 ed 26 e2 79 55 00 00 "
      "30 75 00 00 00 00 00 00"};
  const Request request = recorded.message();
  EXPECT_EQ(request.tag, 8);
  EXPECT_EQ(request.id, kAcceptorsTransfer);
  EXPECT_EQ(request.bytes, 30'000);
  EXPECT_EQ(recorded.credits(), 1);
  recorded.expect_same_from([&](Space space) { encode(space, request); });
}

// The message had 40,000 bytes, but stock offers all of the receive.
TEST(RecordedStock, ClearToSendIntoOneBuffer) {
  const Recorded<Grant> recorded{
      "04 00 00 00 02 00 00 00 f0 1c 4a 40 41 56 00 00 00 00 01 00 00 00 00 00 "
      "01 00 00 00 00 00 00 00 c0 10 dc ce 79 55 00 00 00 00 01 00 61 07 00 00"};
  const RemoteRange range{0x5579cedc10c0, 65'536, 0x761};
  const Grant grant = recorded.message();
  EXPECT_EQ(grant.id, kConnectorsTransfer);
  EXPECT_EQ(grant.offset, 0);
  ASSERT_EQ(grant.ranges.size(), 1);
  EXPECT_EQ(grant.ranges[0], range);
  recorded.expect_same_from(
      [&](Space space) { encode(space, OneRangeGrant{kConnectorsTransfer, 0, false, range}, {}); });
}

// The addresses and keys are those to which the stock sender then wrote.
TEST(RecordedStock, ClearToSendIntoAList) {
  const Recorded<Grant> recorded{
      "04 00 00 00 01 00 00 00 a0 ed 26 e2 79 55 00 00 30 85 00 00 00 00 00 00 "
      "03 00 00 00 00 00 00 00 "
      "c0 40 a3 21 41 56 00 00 e0 8e a3 21 41 56 00 00 10 04 a4 21 41 56 00 00 "
      "00 10 00 00 10 27 00 00 20 4e 00 00 18 08 00 00 18 08 00 00 fc 09 00 00"};
  const Grant grant = recorded.message();
  EXPECT_EQ(grant.id, kAcceptorsTransfer);
  ASSERT_EQ(grant.ranges.size(), 3);
  EXPECT_EQ(grant.ranges[0], (RemoteRange{0x564121a340c0, 4096, 0x818}));
  EXPECT_EQ(grant.ranges[1], (RemoteRange{0x564121a38ee0, 10'000, 0x818}));
  EXPECT_EQ(grant.ranges[2], (RemoteRange{0x564121a40410, 20'000, 0x9fc}));
}

TEST(RecordedStock, Done) {
  const Recorded<Done> recorded{"05 00 00 00 02 00 00 00 f0 1c 4a 40 41 56 00 00"};
  EXPECT_EQ(recorded.message().id, kConnectorsTransfer);
  EXPECT_EQ(recorded.credits(), 2);
  recorded.expect_same_from([](Space space) { encode(space, Done{kConnectorsTransfer}); });
}

TEST(RecordedStock, Goodbye) {
  const Recorded<Goodbye> recorded{"07 00 00 00 01 00 00 00"};
  EXPECT_NO_THROW(static_cast<void>(recorded.message()));
  EXPECT_EQ(recorded.credits(), 1);
  recorded.expect_same_from([](Space space) { store(space, header(Type::goodbye)); });
}

}  // namespace
}  // namespace sluice::wire
