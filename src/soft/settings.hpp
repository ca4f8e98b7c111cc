#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "soft/profile.hpp"

namespace sluice::soft {

inline constexpr std::uint32_t kMaxDevices = 8;
inline constexpr std::uint32_t kMaxPorts = 4;
inline constexpr std::uint32_t kMaxSge = 32;
inline constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();

// A link's rate, and how ibv_port_attr encodes it.
struct Speed {
  std::uint32_t gigabits;
  std::uint8_t width;
  std::uint8_t lane;
};

// Of one device.
struct Settings {
  // Throws std::invalid_argument, naming the key.
  static Settings parse(std::string_view text, std::uint32_t device = 0);

  [[nodiscard]] std::uint32_t fabric_of(std::uint32_t port) const;
  // What it really sends, in Mb/s; 0 for as much as the processor can.
  [[nodiscard]] std::uint32_t rate_of(std::uint32_t port) const;
  [[nodiscard]] Speed speed_of(std::uint32_t port) const;

  std::uint32_t device;
  Profile profile;
  std::uint64_t send_queue = kUnlimited;
  std::uint64_t true_send_queue = kUnlimited;
  std::uint64_t refuse_every = 0;
  std::uint64_t true_sge = kUnlimited;
  std::uint64_t true_inline_bytes = kUnlimited;
  Support overlong_inline = Support::refused;  // Within the grant, but over true_inline_bytes.
  bool reports_max_message = true;
  bool strict_fields = false;
  bool pins_rings = false;
  std::uint64_t lock_limit_bytes = kUnlimited;
  std::uint32_t devices = 1;
  std::uint32_t ports = 1;
  // These four count ports through all devices.
  std::vector<std::uint32_t> ports_down{};
  std::vector<std::uint32_t> fabrics{};
  std::vector<Speed> speeds{};
  std::vector<std::uint32_t> rates{0};
  std::chrono::milliseconds handshake_timer = std::chrono::seconds(60);  // iWARP's, as Chelsio's.
  // How long these block their caller, as a firmware command does.
  std::chrono::microseconds registration_time{};
  std::chrono::microseconds qp_command_time{};
  std::vector<std::uint16_t> pkeys{};
  bool stats = false;
};

}  // namespace sluice::soft
