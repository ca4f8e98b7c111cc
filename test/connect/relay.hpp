// Stands between a client and a server of ib://, to edit or to record their handshakes.
#pragma once

#include <cstdint>
#include <list>
#include <string>

#include "test/method/socket.hpp"

namespace sluice::api_test {

inline constexpr std::size_t kHelloBytes = 20;
inline constexpr std::size_t kSyncBytes = 4;
inline constexpr std::size_t kLengthAt = 4;
inline constexpr std::size_t kFeaturesAt = 12;
inline constexpr std::size_t kResponseBytes = 56;
inline constexpr std::size_t kConfirmationBytes = 16;

inline std::string read_offer(const Socket& from) {
  const std::string prefix = from.read(kFeaturesAt);
  const auto byte = [&](std::size_t at) { return static_cast<std::uint8_t>(prefix.at(at)); };
  return prefix + from.read(byte(kLengthAt) + (256U * byte(kLengthAt + 1)) - kFeaturesAt);
}

// It keeps the sockets open afterwards, and passes nothing more.
class Relay {
 public:
  using Edit = void (*)(std::string& offer);

  explicit Relay(std::uint16_t server_port) : server_port_{server_port} { entrance_.listen(); }

  [[nodiscard]] const Socket& entrance() const { return entrance_; }

  // One native handshake, with both offers edited. Returns all that the client said.
  std::string pass(Edit edit = [](std::string&) {}) {
    const Socket& client = sockets_.emplace_back(entrance_.accept());
    const Socket& server = sockets_.emplace_back(Socket::connect(server_port_));
    const std::string greeting = client.read(kHelloBytes + kSyncBytes);
    server.write(greeting);
    client.write(server.read(kHelloBytes + kSyncBytes));
    client.write(edited(read_offer(server), edit));
    const std::string offer = edited(read_offer(client), edit);
    const std::string response = with_keys ? client.read(kResponseBytes) : "";
    server.write(offer + response);
    client.write(server.read(kSyncBytes + (with_keys ? kConfirmationBytes : 0)));
    return greeting + offer + response;
  }

  bool with_keys = false;

 private:
  static std::string edited(std::string offer, Edit edit) {
    edit(offer);
    offer[kLengthAt] = static_cast<char>(offer.size());
    offer[kLengthAt + 1] = static_cast<char>(offer.size() / 256);
    return offer;
  }

  std::uint16_t server_port_;
  Socket entrance_ = Socket::reserve_port();
  std::list<Socket> sockets_;
};

}  // namespace sluice::api_test
