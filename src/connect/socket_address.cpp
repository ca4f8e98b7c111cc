#include "connect/socket_address.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/if.h>
#include <netdb.h>

#include <bit>
#include <cerrno>
#include <cstring>
#include <memory>

namespace sluice::connect {
namespace {

constexpr std::size_t kIpv4Offset = 12;

template <typename Typed>
Typed as(const sockaddr_storage& storage) {
  Typed typed{};
  std::memcpy(&typed, &storage, sizeof typed);
  return typed;
}

}  // namespace

SocketAddress::SocketAddress(const IpEndpoint& endpoint) {
  if (endpoint.address.is_ipv4()) {
    sockaddr_in ipv4{
        .sin_family = AF_INET, .sin_port = htons(endpoint.port), .sin_addr = {}, .sin_zero = {}};
    std::memcpy(&ipv4.sin_addr, &endpoint.address.bytes[kIpv4Offset], sizeof ipv4.sin_addr);
    std::memcpy(&storage_, &ipv4, sizeof ipv4);
    return;
  }
  sockaddr_in6 ipv6{};
  ipv6.sin6_family = AF_INET6;
  ipv6.sin6_port = htons(endpoint.port);
  std::memcpy(&ipv6.sin6_addr, endpoint.address.bytes.data(), sizeof ipv6.sin6_addr);
  std::memcpy(&storage_, &ipv6, sizeof ipv6);
}

SocketAddress::SocketAddress(const sockaddr& address) {
  storage_.ss_family = address.sa_family;
  std::memcpy(&storage_, &address, size());
}

socklen_t SocketAddress::size() const {
  return family() == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in);
}

IpEndpoint SocketAddress::endpoint() const {
  if (family() == AF_INET6) {
    const auto ipv6 = as<sockaddr_in6>(storage_);
    return {std::bit_cast<IpAddress>(ipv6.sin6_addr), ntohs(ipv6.sin6_port)};
  }
  const auto ipv4 = as<sockaddr_in>(storage_);
  return {IpAddress::from_ipv4(std::bit_cast<std::array<std::uint8_t, 4>>(ipv4.sin_addr)),
          ntohs(ipv4.sin_port)};
}

bool SocketAddress::is_wildcard() const {
  return endpoint().address == (family() == AF_INET6 ? IpAddress{} : IpAddress::from_ipv4({}));
}

bool is_cut_off(const IpAddress& own) noexcept {
  ifaddrs* first = nullptr;
  if (own.is_loopback() || getifaddrs(&first) != 0) return false;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owned{first, freeifaddrs};
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const int family = entry->ifa_addr == nullptr ? AF_UNSPEC : entry->ifa_addr->sa_family;
    if ((family == AF_INET || family == AF_INET6) && (entry->ifa_flags & IFF_LOWER_UP) != 0 &&
        SocketAddress{*entry->ifa_addr}.endpoint().address == own) {
      return false;
    }
  }
  return true;
}

Result<std::vector<SocketAddress>> resolve(const HostPort& where) {
  if (const auto literal = IpAddress::parse(where.host)) {
    return std::vector{SocketAddress{IpEndpoint{*literal, where.port}}};
  }
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_flags = AI_NUMERICSERV;
  addrinfo* first = nullptr;
  const int code = getaddrinfo(where.host.c_str(), text("{}", where.port).c_str(), &hints, &first);
  if (code == EAI_SYSTEM) return system_failure(errno, "cannot look up the host");
  if (code != 0) {
    return failure(Errc::unknown_host, "cannot look up \"{}\": {}", printable(where.host),
                   gai_strerror(code));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned{first, freeaddrinfo};
  std::vector<SocketAddress> found;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
      if (entry->ai_family == family) found.emplace_back(*entry->ai_addr);
    }
  }
  return found;
}

}  // namespace sluice::connect
