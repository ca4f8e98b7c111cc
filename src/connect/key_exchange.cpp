#include "connect/key_exchange.hpp"

#include <algorithm>

#include "base/assert.hpp"

namespace sluice::connect {
namespace {

constexpr std::string_view kConnector = "connector";
constexpr std::string_view kAcceptor = "acceptor";

Transcript to_sign(Transcript said, std::string_view role, const wire::Nonce& connectors) {
  said.add(std::as_bytes(std::span{connectors})).add(std::as_bytes(std::span{role}));
  return said;
}

}  // namespace

// Each part follows its length, so that no two lists of parts give the same bytes.
Transcript& Transcript::add(wire::Bytes part) {
  const wire::Le32 length{static_cast<std::uint32_t>(part.size())};
  const std::size_t start = bytes_.size();
  bytes_.resize(start + sizeof length + part.size());
  wire::store(bytes_, length, start);
  std::copy(part.begin(), part.end(), bytes_.data() + start + sizeof length);
  return *this;
}

std::uint32_t KeyExchange::features() const {
  if (keys_.empty()) return 0;
  return wire::kHasKey | (demands_key() ? wire::kNeedsKey : 0);
}

std::optional<wire::Challenge> KeyExchange::challenge() const {
  return keys_.empty() ? std::nullopt : std::optional{wire::Challenge{0, nonce_}};
}

Result<bool> KeyExchange::is_due(const std::optional<wire::Offer>& theirs) const {
  const std::uint32_t their_features = theirs ? theirs->features : 0;
  if (!keys_.empty() && (their_features & wire::kHasKey) != 0) return true;
  if (peer_ == Peer::had_key) return key_dropped();
  if (demands_key()) {
    return failure(Errc::not_permitted, "{}, or list its address in keyless",
                   theirs
                       ? "the peer has no key; give it key_file"
                       : "the peer speaks the stock protocol, which has no key; run Sluice there");
  }
  if ((their_features & wire::kNeedsKey) != 0) {
    return failure(Errc::not_permitted, "the peer demands a key, and key_file is not set here");
  }
  return false;
}

Failure KeyExchange::key_dropped() {
  return failure(Errc::not_permitted, "the peer has no key, and its session had one");
}

Result<wire::Response> KeyExchange::respond(const wire::Offer& theirs,
                                            const Transcript& said) const {
  SLUICE_ASSERT(!keys_.empty());
  if (!theirs.challenge) return failure(Errc::protocol, "the peer has a key, but no challenge");
  const Transcript message = to_sign(said, kConnector, nonce_);
  return wire::Response{theirs.challenge->number,
                        nonce_,
                        {keys_.front().sign(message.bytes()), keys_.back().sign(message.bytes())}};
}

// The newer key first, so that the older falls out of use.
Result<Key> KeyExchange::check_response(const Transcript& said,
                                        const wire::Response& response) const {
  const Transcript message = to_sign(said, kConnector, response.nonce);
  const auto key = std::find_if(keys_.rbegin(), keys_.rend(), [&](const Key& own) {
    return std::ranges::any_of(response.signatures, [&](const Signature& claim) {
      return own.has_signed(message.bytes(), claim);
    });
  });
  if (key != keys_.rend()) return *key;
  return failure(Errc::not_permitted,
                 "the peer has another key than this process's ({}), or replays a handshake",
                 fingerprints());
}

Signature KeyExchange::confirm(const Key& key, const Transcript& said,
                               const wire::Response& response) {
  return key.sign(to_sign(said, kAcceptor, response.nonce).bytes());
}

Result<Fingerprint> KeyExchange::check_confirmation(const Transcript& said,
                                                    const Signature& confirmation) const {
  const Transcript message = to_sign(said, kAcceptor, nonce_);
  for (const Key& own : keys_) {
    if (own.has_signed(message.bytes(), confirmation)) return own.fingerprint();
  }
  return unproved();
}

Failure KeyExchange::unproved() {
  return failure(Errc::not_permitted, "the peer claims to have the key, but has not proved it");
}

Failure KeyExchange::wrong_key() const {
  return failure(Errc::not_permitted, "the peer has another key than this process's ({})",
                 fingerprints());
}

std::string KeyExchange::fingerprints() const {
  std::vector<std::string> all;
  all.reserve(keys_.size());
  for (const Key& key : keys_) all.push_back(to_string(key.fingerprint()));
  return list_text(all);
}

}  // namespace sluice::connect
