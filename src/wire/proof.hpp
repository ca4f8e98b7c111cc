// What two ends send to prove a shared key.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "base/keys.hpp"
#include "wire/bytes.hpp"

namespace sluice::wire {

// Random, and used in one handshake only.
using Nonce = std::array<std::uint8_t, 16>;

// In an acceptor's offer.
struct Challenge {
  std::uint32_t number = 0;  // By which rdma_cm's second request finds the first. Else 0.
  Nonce nonce{};

  bool operator==(const Challenge&) const = default;
};

// The connector's. It does not know which of its keys the acceptor has, so it signs with each.
struct Response {
  std::uint32_t challenge = 0;  // Its number.
  Nonce nonce{};
  std::array<Signature, kMostKeys> signatures{};

  bool operator==(const Response&) const = default;
};
constexpr std::size_t kResponseBytes = 56;  // All that rdma_cm's request holds.

std::array<std::byte, kResponseBytes> encode(const Response& response);
// Nothing if the bytes do not begin with one.
std::optional<Response> decode_response(Bytes bytes);

}  // namespace sluice::wire
