#include "wire/handshake.hpp"

#include <algorithm>

#include "wire/message.hpp"

namespace sluice::wire {
namespace {

using GidBytes = std::array<std::uint8_t, 16>;

struct HelloLayout {
  GidBytes address;  // On InfiniBand: the LID, then bytes with no meaning.
  Le32 queue_pair;
};
struct PrefixLayout {
  Le32 magic;
  Le16 length;
  Le16 version;
  Le16 oldest_version;
  Le16 pad;
};
struct OfferLayout {
  PrefixLayout prefix;
  Le32 features;
  Le32 message_bytes;
  Le32 first_psn;
  Le16 receive_credits;
  Le16 mtu_bytes;
  Le16 lid;
  std::uint8_t layer;
  std::uint8_t gid_count;
};
struct GidLayout {
  Le32 kind;
  GidBytes gid;
};
static_assert(sizeof(HelloLayout) == kHelloBytes && sizeof(PrefixLayout) == kOfferPrefixBytes);
static_assert(sizeof(OfferLayout) == 32 && sizeof(GidLayout) == 20);

constexpr std::uint32_t kOfferMagic = 0x45434c53;  // "SLCE"
constexpr std::size_t kLongestOffer = 1024;
constexpr std::uint32_t kMost24Bits = 0xffffff;
constexpr std::uint16_t kFewestCredits = 8;

Failure malformed_offer() { return failure(Errc::protocol, "the peer sent malformed terms"); }

}  // namespace

std::array<std::byte, kHelloBytes> encode(const Hello& hello, LinkLayer layer) {
  std::array<std::byte, kHelloBytes> bytes{};
  const bool by_gid = layer == LinkLayer::ethernet;
  store(bytes, HelloLayout{by_gid ? hello.gid.bytes : GidBytes{}, hello.queue_pair});
  if (!by_gid) store(bytes, Le16{hello.lid});
  return bytes;
}

Result<Hello> decode_hello(std::span<const std::byte, kHelloBytes> bytes, LinkLayer layer) {
  const auto layout = load<HelloLayout>(bytes);
  Hello hello{.lid = 0, .gid = {}, .queue_pair = layout.queue_pair.load()};
  if (hello.queue_pair == 0 || hello.queue_pair > kMost24Bits) {
    return failure(Errc::protocol, "the peer's greeting is not that of an ib:// method");
  }
  if (layer == LinkLayer::ethernet) {
    hello.gid.bytes = layout.address;
  } else {
    hello.lid = load<Le16>(bytes).load();
  }
  return hello;
}

std::array<std::byte, kSyncBytes> encode(SyncWord word) {
  return std::bit_cast<std::array<std::byte, kSyncBytes>>(Le32{static_cast<std::uint32_t>(word)});
}

SyncWord decode_sync(std::span<const std::byte, kSyncBytes> bytes) {
  return SyncWord{load<Le32>(bytes).load()};
}

std::vector<std::byte> encode(const Offer& offer) {
  std::vector<std::byte> bytes(sizeof(OfferLayout) + (offer.gids.size() * sizeof(GidLayout)));
  const PrefixLayout prefix{kOfferMagic, static_cast<std::uint16_t>(bytes.size()), offer.version,
                            offer.oldest_version, 0};
  store(bytes,
        OfferLayout{prefix, offer.features, kMessageBytes, offer.first_psn, offer.receive_credits,
                    offer.mtu_bytes, offer.lid, static_cast<std::uint8_t>(offer.layer),
                    static_cast<std::uint8_t>(offer.gids.size())});
  std::size_t offset = sizeof(OfferLayout);
  for (const auto& [kind, gid] : offer.gids) {
    store(bytes, GidLayout{static_cast<std::uint32_t>(kind), gid.bytes}, offset);
    offset += sizeof(GidLayout);
  }
  return bytes;
}

bool begins_offer(Bytes bytes) {
  return bytes.size() >= kOfferPrefixBytes && load<PrefixLayout>(bytes).magic.load() == kOfferMagic;
}

Result<std::size_t> offer_length(Bytes prefix) {
  if (!begins_offer(prefix)) return malformed_offer();
  const std::size_t length = load<PrefixLayout>(prefix).length.load();
  if (length < kOfferPrefixBytes || length > kLongestOffer) return malformed_offer();
  return length;
}

Result<Offer> decode_offer(Bytes bytes) {
  const auto length = offer_length(bytes);
  if (!length || *length > bytes.size()) return malformed_offer();

  Offer offer;
  offer.version = load<PrefixLayout>(bytes).version.load();
  offer.oldest_version = load<PrefixLayout>(bytes).oldest_version.load();
  if (offer.version < kOldestVersion || offer.oldest_version > kVersion) {
    return failure(Errc::protocol,
                   "the peer speaks Sluice wire versions {} to {} and this release {} to {}; "
                   "upgrade the older side, or set dialect=stock",
                   offer.oldest_version, offer.version, kOldestVersion, kVersion);
  }
  if (*length < sizeof(OfferLayout)) return malformed_offer();

  const auto layout = load<OfferLayout>(bytes);
  offer.features = layout.features.load();
  offer.first_psn = layout.first_psn.load();
  offer.receive_credits = layout.receive_credits.load();
  offer.mtu_bytes = layout.mtu_bytes.load();
  offer.lid = layout.lid.load();
  offer.layer = LinkLayer{layout.layer};
  if (layout.message_bytes.load() < kMessageBytes || offer.first_psn > kMost24Bits ||
      offer.receive_credits < kFewestCredits ||
      sizeof layout + (layout.gid_count * sizeof(GidLayout)) > *length) {
    return malformed_offer();
  }
  for (std::size_t i = 0; i < layout.gid_count; ++i) {
    const auto entry = load<GidLayout>(bytes, sizeof layout + (i * sizeof(GidLayout)));
    if (entry.kind.load() > UINT8_MAX) continue;
    offer.gids.push_back({static_cast<GidKind>(entry.kind.load()), Gid{entry.gid}});
  }
  return offer;
}

Dialect agree(const Offer& ours, const Offer& theirs) {
  return {.version = std::min(ours.version, theirs.version),
          .send_credits = theirs.receive_credits,
          .receive_credits = ours.receive_credits,
          .partial_grants = true,
          .aborts = true,
          .holds = true,
          .goodbyes = true,
          .packs = (ours.features & theirs.features & kReadsPacks) != 0,
          .peer_invalidates = (theirs.features & kInvalidates) != 0,
          .peer_oversubscribes = (theirs.features & kOversubscribes) != 0};
}

}  // namespace sluice::wire
