// What two ends tell each other before their queue pairs are connected.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/error.hpp"
#include "base/ip_address.hpp"
#include "wire/bytes.hpp"
#include "wire/dialect.hpp"
#include "wire/proof.hpp"

namespace sluice::wire {

using Gid = IpAddress;

enum class LinkLayer : std::uint8_t { infiniband = 1, ethernet = 2 };

// Best first. Two ends can talk only through GIDs of one kind.
enum class GidKind : std::uint8_t {
  roce_v2_ipv4 = 1,
  roce_v2_ipv6 = 2,
  roce_v2_link_local = 3,
  roce_v1 = 4,
  infiniband = 5,
};

// The stock hello. Nothing in it says which address it holds: each side assumes its own kind.
struct Hello {
  std::uint16_t lid = 0;
  Gid gid;
  std::uint32_t queue_pair = 0;
};
constexpr std::size_t kHelloBytes = 20;
constexpr std::size_t kOldHelloBytes = 8;  // OrangeFS before 2.9.8.

std::array<std::byte, kHelloBytes> encode(const Hello& hello, LinkLayer layer);
Result<Hello> decode_hello(std::span<const std::byte, kHelloBytes> bytes, LinkLayer layer);

// A stock acceptor echoes the sync word; a Sluice acceptor answers the question.
enum class SyncWord : std::uint32_t {
  stock = 0,
  question = 0x3f434c53,   // "SLC?"
  answer = 0x21434c53,     // "SLC!"
  ready = 0x2e434c53,      // "SLC."
  redial = 0x2b434c53,     // "SLC+": the question, from a connector that has a session already
  unknown = 0x2d434c53,    // "SLC-": in place of ready, if the acceptor does not have that session
  wrong_key = 0x78434c53,  // "SLCx": in place of ready, if the response proves none of its keys
};
constexpr std::size_t kSyncBytes = 4;

std::array<std::byte, kSyncBytes> encode(SyncWord word);
SyncWord decode_sync(std::span<const std::byte, kSyncBytes> bytes);

constexpr std::uint16_t kVersion = 2;
constexpr std::uint16_t kOldestVersion = 1;

// Bits of Offer::features. A reader ignores those that it does not know.
constexpr std::uint32_t kReadsPacks = 1;
constexpr std::uint32_t kInvalidates = 2;
constexpr std::uint32_t kOversubscribes = 4;
constexpr std::uint32_t kAnswersReads = 8;
constexpr std::uint32_t kListsPorts = 16;      // On the wire only: it stands for Offer::ports.
constexpr std::uint32_t kNamesSession = 32;    // The same for Offer::identity.
constexpr std::uint32_t kSessionUnknown = 64;  // In rdma_cm's rejection of a redial.
constexpr std::uint32_t kTakesRails = 128;
constexpr std::uint32_t kHasSeveralPorts = 256;
constexpr std::uint32_t kNamesRail = 512;  // On the wire only: the identity is a side link's.
constexpr std::uint32_t kHasKey = 1024;
constexpr std::uint32_t kNeedsKey = 2048;    // Of the end that it is offered to.
constexpr std::uint32_t kChallenges = 4096;  // On the wire only: it stands for Offer::challenge.
constexpr std::uint32_t kWrongKey = 8192;    // In rdma_cm's rejection of a response.
constexpr std::uint32_t kChallengeUnknown = 16384;  // The same.

struct OfferedGid {
  GidKind kind;
  Gid gid;

  bool operator==(const OfferedGid&) const = default;
};

// What a GID has to do with its end's address on the TCP connection. Closest first.
enum class Affinity : std::uint8_t {
  address,    // It is that address.
  interface,  // Its interface has that address.
  subnet,     // Its interface has another address of that subnet.
  none,
};

// A port and GID from which an end could connect.
struct Candidate {
  std::uint8_t port = 0;  // Its place among that end's ports. The stock method would take 0.
  LinkLayer layer{};
  GidKind kind{};
  Affinity affinity = Affinity::none;
  std::uint8_t prefix_bits = 0;  // Of its subnet, out of 128.
  bool needs_grh = false;
  Gid gid;

  bool operator==(const Candidate&) const = default;
};
constexpr std::size_t kMostCandidates = 32;

// A candidate of each end, by its index.
struct Pairing {
  std::uint8_t connector;
  std::uint8_t acceptor;

  bool operator==(const Pairing&) const = default;
};

// The part of an offer by which two ends choose their ports together. Release 0.1.0 has none.
struct PortList {
  std::uint32_t queue_pair = 0;    // In place of the hello's.
  std::uint8_t port = 0;           // The one that this QP and the rest of the offer belong to.
  std::optional<Pairing> pairing;  // The connector's decision.
  std::vector<Candidate> candidates;

  bool operator==(const PortList&) const = default;
};

// Random, and chosen by the connector. Whoever knows it can resume the session.
using Secret = std::array<std::uint8_t, 16>;

// The session that a connection is for.
struct Identity {
  Secret secret{};
  std::uint32_t generation = 0;  // 0 begins the session. Each redial has a higher one.
  std::uint32_t rail = 0;        // 0 for the main link. Each side link has a higher one.

  [[nodiscard]] bool is_side() const { return rail > 0; }
  // Whether the session exists already.
  [[nodiscard]] bool redials() const { return generation > 0 || is_side(); }
  bool operator==(const Identity&) const = default;
};

// One Sluice peer's terms. Under rdma_cm, which finds the path itself, the path is left empty.
struct Offer {
  std::uint16_t version = kVersion;
  std::uint16_t oldest_version = kOldestVersion;
  std::uint16_t receive_credits = kStockReceiveDepth;
  std::uint32_t features = 0;

  std::uint32_t first_psn = 0;
  std::uint16_t mtu_bytes = 0;
  std::uint16_t lid = 0;
  LinkLayer layer{};
  std::vector<OfferedGid> gids;  // One of each kind.
  std::optional<PortList> ports{};
  std::optional<Identity> identity{};    // Only from a connector.
  std::optional<Challenge> challenge{};  // Only from an acceptor.

  bool operator==(const Offer&) const = default;
};

// Every version's offer begins with the same prefix, which holds its length.
constexpr std::size_t kOfferPrefixBytes = 12;

std::vector<std::byte> encode(const Offer& offer);
[[nodiscard]] bool begins_offer(Bytes bytes);
Result<std::size_t> offer_length(Bytes prefix);
// Bytes that follow the offer are ignored. A version that this release cannot speak is an error.
Result<Offer> decode_offer(Bytes bytes);

// Version 2 needs a session that has a name.
Dialect agree(const Offer& ours, const Offer& theirs);

}  // namespace sluice::wire
