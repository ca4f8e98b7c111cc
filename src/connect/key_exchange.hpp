// How two ends prove a shared key, in either scheme. No sockets and no threads.
//
//   connector                          acceptor
//      |<-------- challenge ---------------|   a fresh nonce, in its offer
//      |--------- response --------------->|   another, and a signature by each of its keys
//      |<-------- confirmation ------------|   a signature by the key that both have
//
// Each signature covers the signer's role, both nonces and the terms. The connector signs first, so
// a stranger who calls gets nothing against which to try guesses.
#pragma once

#include <string_view>
#include <vector>

#include "wire/handshake.hpp"

namespace sluice::connect {

// What has been said, as it stood on the wire, so that a later release's fields are covered too.
class Transcript {
 public:
  explicit Transcript(std::string_view scheme) { add(std::as_bytes(std::span{scheme})); }

  Transcript& add(wire::Bytes part);
  [[nodiscard]] wire::Bytes bytes() const { return bytes_; }

 private:
  std::vector<std::byte> bytes_;
};

// One end's part in one handshake. Each error says which end lacks what.
class KeyExchange {
 public:
  enum class Peer : std::uint8_t { needs_key, had_key, may_be_keyless };

  KeyExchange() = default;
  KeyExchange(Keys keys, Peer peer, const wire::Nonce& nonce)
      : keys_{std::move(keys)}, peer_{peer}, nonce_{nonce} {}

  [[nodiscard]] bool demands_key() const { return !keys_.empty() && peer_ != Peer::may_be_keyless; }

  // For this end's offer.
  [[nodiscard]] std::uint32_t features() const;
  [[nodiscard]] std::optional<wire::Challenge> challenge() const;

  // Whether a key is to be proved, or why the two cannot connect. A stock peer has no offer.
  [[nodiscard]] Result<bool> is_due(const std::optional<wire::Offer>& theirs) const;

  static Failure key_dropped();

  // The connector's steps. The transcript holds the acceptor's challenge.
  [[nodiscard]] Result<wire::Response> respond(const wire::Offer& theirs,
                                               const Transcript& said) const;
  [[nodiscard]] Result<Fingerprint> check_confirmation(const Transcript& said,
                                                       const Signature& confirmation) const;
  [[nodiscard]] Failure wrong_key() const;
  static Failure unproved();

  // The acceptor's.
  [[nodiscard]] Result<Key> check_response(const Transcript& said,
                                           const wire::Response& response) const;
  static Signature confirm(const Key& key, const Transcript& said, const wire::Response& response);

 private:
  [[nodiscard]] std::string fingerprints() const;

  Keys keys_;
  Peer peer_ = Peer::may_be_keyless;
  wire::Nonce nonce_{};
};

}  // namespace sluice::connect
