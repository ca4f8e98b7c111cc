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
struct PortListLayout {
  Le32 queue_pair;
  std::uint8_t port;
  std::uint8_t candidate_count;
  Pairing pairing;
};
struct CandidateLayout {
  std::uint8_t port;
  LinkLayer layer;
  GidKind kind;
  Affinity affinity;
  std::uint8_t prefix_bits;
  std::uint8_t flags;
  Le16 pad;
  GidBytes gid;
};
struct IdentityLayout {
  Secret secret;
  Le32 generation;
};
struct ChallengeLayout {
  Le32 number;
  Nonce nonce;
};
static_assert(sizeof(HelloLayout) == kHelloBytes && sizeof(PrefixLayout) == kOfferPrefixBytes);
static_assert(sizeof(OfferLayout) == 32 && sizeof(GidLayout) == 20);
static_assert(sizeof(PortListLayout) == 8 && sizeof(CandidateLayout) == 24);

constexpr std::uint32_t kOfferMagic = 0x45434c53;  // "SLCE"
constexpr std::size_t kLongestOffer = 1024;
constexpr std::uint32_t kMost24Bits = 0xffffff;
constexpr std::uint16_t kFewestCredits = 8;
constexpr Pairing kNoPairing{UINT8_MAX, UINT8_MAX};
constexpr std::uint8_t kNeedsGrh = 1;

constexpr auto kGidKinds = static_cast<std::size_t>(GidKind::infiniband);
static_assert(sizeof(OfferLayout) + (kGidKinds * sizeof(GidLayout)) + sizeof(PortListLayout) +
                  (kMostCandidates * sizeof(CandidateLayout)) + sizeof(IdentityLayout) +
                  sizeof(Le32) + sizeof(ChallengeLayout) <=
              kLongestOffer);
static_assert(sizeof(OfferLayout) + sizeof(IdentityLayout) + sizeof(Le32) <= 56,
              "rdma_cm's request holds no more");

Failure malformed_offer() { return failure(Errc::protocol, "the peer sent malformed terms"); }

bool is_queue_pair(std::uint32_t number) { return number != 0 && number <= kMost24Bits; }

void append_ports(std::vector<std::byte>& bytes, const PortList& list) {
  append(bytes, PortListLayout{list.queue_pair, list.port,
                               static_cast<std::uint8_t>(list.candidates.size()),
                               list.pairing.value_or(kNoPairing)});
  for (const Candidate& each : list.candidates) {
    append(bytes, CandidateLayout{each.port, each.layer, each.kind, each.affinity, each.prefix_bits,
                                  each.needs_grh ? kNeedsGrh : std::uint8_t{0}, 0, each.gid.bytes});
  }
}

std::optional<PortList> take_ports(Bytes& bytes) {
  if (bytes.size() < sizeof(PortListLayout)) return std::nullopt;
  const auto layout = load<PortListLayout>(bytes);
  PortList list{layout.queue_pair.load(), layout.port, std::nullopt, {}};
  const std::size_t length = sizeof layout + (layout.candidate_count * sizeof(CandidateLayout));
  if (!is_queue_pair(list.queue_pair) || length > bytes.size()) return std::nullopt;
  if (layout.pairing != kNoPairing) list.pairing = layout.pairing;
  for (std::size_t i = 0; i < layout.candidate_count; ++i) {
    const auto each = load<CandidateLayout>(bytes, sizeof layout + (i * sizeof(CandidateLayout)));
    list.candidates.push_back({each.port, each.layer, each.kind,
                               std::min(each.affinity, Affinity::none), each.prefix_bits,
                               (each.flags & kNeedsGrh) != 0, Gid{each.gid}});
  }
  bytes = bytes.subspan(length);
  return list;
}

void append_identity(std::vector<std::byte>& bytes, const Identity& identity) {
  append(bytes, IdentityLayout{identity.secret, identity.generation});
  if (identity.is_side()) append(bytes, Le32{identity.rail});
}

std::optional<Identity> take_identity(Bytes& bytes, bool with_rail) {
  const std::size_t length = sizeof(IdentityLayout) + (with_rail ? sizeof(Le32) : 0);
  if (bytes.size() < length) return std::nullopt;
  const auto layout = load<IdentityLayout>(bytes);
  const std::uint32_t rail = with_rail ? load<Le32>(bytes, sizeof layout).load() : 0;
  bytes = bytes.subspan(length);
  return Identity{layout.secret, layout.generation.load(), rail};
}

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
  if (!is_queue_pair(hello.queue_pair)) {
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
  std::vector<std::byte> bytes(sizeof(OfferLayout));
  for (const auto& [kind, gid] : offer.gids) {
    append(bytes, GidLayout{static_cast<std::uint32_t>(kind), gid.bytes});
  }
  if (offer.ports) append_ports(bytes, *offer.ports);
  if (offer.identity) append_identity(bytes, *offer.identity);
  if (offer.challenge)
    append(bytes, ChallengeLayout{offer.challenge->number, offer.challenge->nonce});
  const std::uint32_t features = offer.features | (offer.ports ? kListsPorts : 0) |
                                 (offer.challenge ? kChallenges : 0) |
                                 (offer.identity ? kNamesSession : 0) |
                                 (offer.identity && offer.identity->is_side() ? kNamesRail : 0);
  const PrefixLayout prefix{kOfferMagic, static_cast<std::uint16_t>(bytes.size()), offer.version,
                            offer.oldest_version, 0};
  store(bytes, OfferLayout{prefix, features, kMessageBytes, offer.first_psn, offer.receive_credits,
                           offer.mtu_bytes, offer.lid, static_cast<std::uint8_t>(offer.layer),
                           static_cast<std::uint8_t>(offer.gids.size())});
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
  const std::size_t gids_end = sizeof layout + (layout.gid_count * sizeof(GidLayout));
  offer.features =
      layout.features.load() & ~(kListsPorts | kNamesSession | kNamesRail | kChallenges);
  offer.first_psn = layout.first_psn.load();
  offer.receive_credits = layout.receive_credits.load();
  offer.mtu_bytes = layout.mtu_bytes.load();
  offer.lid = layout.lid.load();
  offer.layer = LinkLayer{layout.layer};
  if (layout.message_bytes.load() < kMessageBytes || offer.first_psn > kMost24Bits ||
      offer.receive_credits < kFewestCredits || gids_end > *length) {
    return malformed_offer();
  }
  for (std::size_t i = 0; i < layout.gid_count; ++i) {
    const auto entry = load<GidLayout>(bytes, sizeof layout + (i * sizeof(GidLayout)));
    if (entry.kind.load() > UINT8_MAX) continue;
    offer.gids.push_back({static_cast<GidKind>(entry.kind.load()), Gid{entry.gid}});
  }
  Bytes rest = bytes.subspan(gids_end, *length - gids_end);
  if ((layout.features.load() & kListsPorts) != 0) {
    offer.ports = take_ports(rest);
    if (!offer.ports) return malformed_offer();
  }
  if ((layout.features.load() & kNamesSession) != 0) {
    offer.identity = take_identity(rest, (layout.features.load() & kNamesRail) != 0);
    if (!offer.identity) return malformed_offer();
  }
  if ((layout.features.load() & kChallenges) != 0) {
    if (rest.size() < sizeof(ChallengeLayout)) return malformed_offer();
    const auto challenge = load<ChallengeLayout>(rest);
    offer.challenge = {challenge.number.load(), challenge.nonce};
  }
  return offer;
}

Dialect agree(const Offer& ours, const Offer& theirs) {
  const std::uint16_t newest = ours.identity || theirs.identity ? kVersion : 1;
  const std::uint16_t version = std::min({ours.version, theirs.version, newest});
  return {.version = version,
          .send_credits = theirs.receive_credits,
          .receive_credits = ours.receive_credits,
          .packs = (ours.features & theirs.features & kReadsPacks) != 0,
          .peer_invalidates = (theirs.features & kInvalidates) != 0,
          .peer_oversubscribes = (theirs.features & kOversubscribes) != 0,
          .peer_answers_reads = (ours.features & theirs.features & kAnswersReads) != 0,
          .rails = version >= 2 && (ours.features & theirs.features & kTakesRails) != 0 &&
                   ((ours.features | theirs.features) & kHasSeveralPorts) != 0};
}

}  // namespace sluice::wire
