#pragma once

#include <sys/socket.h>

#include <vector>

#include "base/error.hpp"
#include "base/ip_address.hpp"

namespace sluice::connect {

class SocketAddress {
 public:
  SocketAddress() = default;
  explicit SocketAddress(const IpEndpoint& endpoint);
  // Of either IP family.
  explicit SocketAddress(const sockaddr& address);

  [[nodiscard]] int family() const { return storage_.ss_family; }
  [[nodiscard]] socklen_t size() const;
  [[nodiscard]] sockaddr* raw() { return reinterpret_cast<sockaddr*>(&storage_); }
  [[nodiscard]] IpEndpoint endpoint() const;
  [[nodiscard]] bool is_wildcard() const;

 private:
  sockaddr_storage storage_{};
};

// Whether it is known that no interface of this host has both the address and a carrier.
bool is_cut_off(const IpAddress& own) noexcept;

// IPv4 first, since stock peers have nothing else. Blocks unless the host is a literal.
Result<std::vector<SocketAddress>> resolve(const HostPort& where);

}  // namespace sluice::connect
