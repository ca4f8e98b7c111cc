// Shared keys, and the file that holds them. All cryptography is here, and is libsodium's.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace sluice {

// The old one and the new, during a rotation.
constexpr std::size_t kMostKeys = 2;

// HMAC-SHA-256, cut to 128 bits as in RFC 4868.
using Signature = std::array<std::uint8_t, 16>;

// Names a key in reports, and does not give it away.
enum class Fingerprint : std::uint32_t {};
std::string to_string(Fingerprint fingerprint);

class Key {
 public:
  static constexpr std::size_t kShortestLine = 32;

  // From its line in a key file.
  static Result<Key> parse(std::string_view line);

  [[nodiscard]] Signature sign(std::span<const std::byte> message) const;
  // In constant time.
  [[nodiscard]] bool has_signed(std::span<const std::byte> message, const Signature& claim) const;
  [[nodiscard]] Fingerprint fingerprint() const;
  bool operator==(const Key&) const = default;

 private:
  Key() = default;

  std::array<std::uint8_t, 32> secret_{};
};

using Keys = std::vector<Key>;

// One key a line. Blank lines, and all from a '#' that begins a word, are passed over.
Result<Keys> parse_keys(std::string_view contents);
// The error is invalid_argument unless the file could not be opened or read.
Result<Keys> read_key_file(const std::string& path);

// From the kernel's generator.
Status draw_random(std::span<std::uint8_t> bytes);

}  // namespace sluice
