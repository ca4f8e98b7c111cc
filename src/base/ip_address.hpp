#pragma once

#include <fmt/format.h>

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace sluice {

// IPv6, or IPv4 in its mapped form (::ffff:a.b.c.d), which is also how RoCE v2 writes a GID.
struct IpAddress {
  std::array<std::uint8_t, 16> bytes{};

  static std::optional<IpAddress> parse(std::string_view literal);
  static IpAddress from_ipv4(const std::array<std::uint8_t, 4>& octets);

  [[nodiscard]] bool is_ipv4() const;
  // In fe80::/10 or 169.254.0.0/16.
  [[nodiscard]] bool is_link_local() const;
  [[nodiscard]] bool is_loopback() const;
  [[nodiscard]] std::string to_string() const;
  auto operator<=>(const IpAddress&) const = default;
};

// How many leading bits they share, of all 128.
unsigned common_prefix_bits(const IpAddress& one, const IpAddress& other);

class IpRange {
 public:
  // The prefix counts from the first of the 128 bits, for IPv4 too.
  IpRange(IpAddress base, unsigned prefix_bits) : base_{base}, prefix_bits_{prefix_bits} {}
  // "10.1.2.3", "10.1.0.0/16", "10.1.0.0/255.255.0.0", "10.1.*", "fd00::/8" or "*".
  static std::optional<IpRange> parse(std::string_view written);

  [[nodiscard]] const IpAddress& base() const { return base_; }
  [[nodiscard]] unsigned prefix_bits() const { return prefix_bits_; }
  [[nodiscard]] bool contains(const IpAddress& address) const {
    return common_prefix_bits(base_, address) >= prefix_bits_;
  }
  [[nodiscard]] std::string to_string() const;
  bool operator==(const IpRange&) const = default;

 private:
  static std::optional<IpRange> parse_pattern(std::string_view octets);

  IpAddress base_;
  unsigned prefix_bits_;
};

bool any_contains(std::span<const IpRange> ranges, const IpAddress& address);

// Where a connection's other end is.
struct IpEndpoint {
  IpAddress address;
  std::uint16_t port = 0;

  [[nodiscard]] std::string to_string() const;
  bool operator==(const IpEndpoint&) const = default;
};

// Where to connect or listen, as it was written.
struct HostPort {
  std::string host;
  std::uint16_t port = 0;

  [[nodiscard]] std::string to_string() const;
  bool operator==(const HostPort&) const = default;
};

// A whole string of decimal digits that is at most `most`.
std::optional<std::uint64_t> parse_decimal(std::string_view digits, std::uint64_t most);

}  // namespace sluice

// So that a log line can name an endpoint where nothing may throw.
template <>
struct fmt::formatter<sluice::IpEndpoint> : fmt::formatter<fmt::string_view> {
  auto format(const sluice::IpEndpoint& endpoint, fmt::format_context& context) const {
    return fmt::formatter<fmt::string_view>::format(endpoint.to_string(), context);
  }
};
