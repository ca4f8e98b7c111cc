#include "base/ip_address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "base/text.hpp"

namespace sluice {
namespace {

constexpr std::array<std::uint8_t, 12> kMappedPrefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr unsigned kMappedBits = 96;
constexpr unsigned kAllBits = 128;

// "16" or "255.255.0.0".
std::optional<unsigned> parse_ipv4_prefix(std::string_view written) {
  if (const auto bits = parse_decimal(written, kAllBits - kMappedBits)) {
    return static_cast<unsigned>(*bits);
  }
  const auto mask = IpAddress::parse(written);
  if (!mask || !mask->is_ipv4()) return std::nullopt;
  std::uint32_t value = 0;
  for (std::size_t i = kMappedPrefix.size(); i < mask->bytes.size(); ++i) {
    value = value << 8U | mask->bytes[i];
  }
  if (std::countl_one(value) != std::popcount(value)) return std::nullopt;
  return static_cast<unsigned>(std::popcount(value));
}

}  // namespace

std::optional<std::uint64_t> parse_decimal(std::string_view digits, std::uint64_t most) {
  std::uint64_t value = 0;
  const char* const end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, value);
  if (error != std::errc{} || stop != end || value > most) return std::nullopt;
  return value;
}

std::optional<IpAddress> IpAddress::parse(std::string_view literal) {
  const std::string terminated{literal};
  if (std::array<std::uint8_t, 4> octets{};
      inet_pton(AF_INET, terminated.c_str(), octets.data()) == 1) {
    return from_ipv4(octets);
  }
  IpAddress address;
  if (inet_pton(AF_INET6, terminated.c_str(), address.bytes.data()) == 1) return address;
  return std::nullopt;
}

IpAddress IpAddress::from_ipv4(const std::array<std::uint8_t, 4>& octets) {
  IpAddress address;
  std::ranges::copy(octets, std::ranges::copy(kMappedPrefix, address.bytes.begin()).out);
  return address;
}

bool IpAddress::is_ipv4() const {
  return std::equal(kMappedPrefix.begin(), kMappedPrefix.end(), bytes.begin());
}

bool IpAddress::is_loopback() const { return is_ipv4() ? bytes[12] == 127 : *this == parse("::1"); }

bool IpAddress::is_link_local() const {
  if (is_ipv4()) return bytes[12] == 169 && bytes[13] == 254;
  return bytes[0] == 0xfe && (bytes[1] & 0xc0U) == 0x80;
}

std::string IpAddress::to_string() const {
  std::array<char, INET6_ADDRSTRLEN> written{};
  if (is_ipv4()) {
    inet_ntop(AF_INET, &bytes[kMappedPrefix.size()], written.data(), written.size());
  } else {
    inet_ntop(AF_INET6, bytes.data(), written.data(), written.size());
  }
  return written.data();
}

unsigned common_prefix_bits(const IpAddress& one, const IpAddress& other) {
  const auto [here, there] = std::ranges::mismatch(one.bytes, other.bytes);
  if (here == one.bytes.end()) return kAllBits;
  return static_cast<unsigned>((8 * (here - one.bytes.begin())) +
                               std::countl_zero(static_cast<std::uint8_t>(*here ^ *there)));
}

std::optional<IpRange> IpRange::parse(std::string_view written) {
  if (written == "*") return IpRange{{}, 0};
  if (written.ends_with(".*")) return parse_pattern(written);

  const std::size_t slash = written.find('/');
  const auto base = IpAddress::parse(written.substr(0, slash));
  if (!base) return std::nullopt;
  if (slash == std::string_view::npos) return IpRange{*base, kAllBits};

  const std::string_view prefix = written.substr(slash + 1);
  if (written.find(':') == std::string_view::npos) {
    const auto bits = parse_ipv4_prefix(prefix);
    return bits ? std::optional{IpRange{*base, kMappedBits + *bits}} : std::nullopt;
  }
  const auto bits = parse_decimal(prefix, kAllBits);
  return bits ? std::optional{IpRange{*base, static_cast<unsigned>(*bits)}} : std::nullopt;
}

std::optional<IpRange> IpRange::parse_pattern(std::string_view octets) {
  while (octets.ends_with(".*")) octets.remove_suffix(2);
  if (octets == "*") return IpRange{IpAddress::from_ipv4({}), kMappedBits};

  const auto given = static_cast<unsigned>(std::ranges::count(octets, '.')) + 1;
  if (given > 3) return std::nullopt;
  std::string padded{octets};
  for (unsigned i = given; i < 4; ++i) padded += ".0";
  const auto base = IpAddress::parse(padded);
  if (!base || !base->is_ipv4()) return std::nullopt;
  return IpRange{*base, kMappedBits + (8 * given)};
}

std::string IpRange::to_string() const {
  if (prefix_bits_ == 0) return "*";
  if (prefix_bits_ == kAllBits) return base_.to_string();
  if (!base_.is_ipv4()) return text("{}/{}", base_.to_string(), prefix_bits_);
  if (prefix_bits_ < kMappedBits) return text("::ffff:{}/{}", base_.to_string(), prefix_bits_);
  return text("{}/{}", base_.to_string(), prefix_bits_ - kMappedBits);
}

bool any_contains(std::span<const IpRange> ranges, const IpAddress& address) {
  return std::ranges::any_of(ranges, [&](const IpRange& range) { return range.contains(address); });
}

std::string IpEndpoint::to_string() const {
  return HostPort{address.to_string(), port}.to_string();
}

std::string HostPort::to_string() const {
  if (host.find(':') != std::string::npos) return text("[{}]:{}", host, port);
  return text("{}:{}", host, port);
}

}  // namespace sluice
