#include "wire/proof.hpp"

namespace sluice::wire {
namespace {

struct ResponseLayout {
  Le32 magic;
  Le32 challenge;
  Nonce nonce;
  std::array<Signature, kMostKeys> signatures;
};

constexpr std::uint32_t kResponseMagic = 0x4b434c53;  // "SLCK"

}  // namespace

std::array<std::byte, kResponseBytes> encode(const Response& response) {
  return std::bit_cast<std::array<std::byte, kResponseBytes>>(
      ResponseLayout{kResponseMagic, response.challenge, response.nonce, response.signatures});
}

std::optional<Response> decode_response(Bytes bytes) {
  if (bytes.size() < kResponseBytes) return std::nullopt;
  const auto layout = load<ResponseLayout>(bytes);
  if (layout.magic.load() != kResponseMagic) return std::nullopt;
  return Response{layout.challenge.load(), layout.nonce, layout.signatures};
}

}  // namespace sluice::wire
