#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

namespace sluice::soft {

inline constexpr std::uint32_t kMaxDevices = 8;
inline constexpr std::uint32_t kMaxPorts = 4;
inline constexpr std::uint32_t kMaxSge = 32;
inline constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();

enum class Transport : std::uint8_t { infiniband, roce, iwarp };

// What a provider's post calls return. 0 means that it accepts the WR.
struct PostCodes {
  int full;
  int too_many_sges;
  int inline_too_long;
  int bad_opcode;
  int qp_in_error;
};

// One real provider's limits and habits.
struct Profile {
  std::string_view name;
  std::string_view device_prefix;
  Transport transport;
  std::uint32_t vendor_id;
  std::uint32_t part_id;
  PostCodes codes;
  std::uint32_t max_qp_wr;
  std::uint32_t max_sge;
  std::uint32_t max_inline_bytes;
  std::uint32_t max_cqe;
  std::uint32_t max_message_bytes;
  std::uint32_t mtu_bytes;
  bool srq;
  bool windows;
  bool rounds_depth_up;
  // Soft-RoCE's departures from hardware: early slots, stale CQEs, missing events, loose windows.
  bool rxe_quirks;
};

struct Settings {
  // Throws std::invalid_argument, naming the key.
  static Settings parse(std::string_view text);

  Profile profile;
  std::uint64_t send_queue = kUnlimited;
  std::uint64_t true_send_queue = kUnlimited;
  std::uint64_t refuse_every = 0;
  std::uint64_t true_sge = kUnlimited;
  std::uint64_t true_inline_bytes = kUnlimited;
  bool true_invalidate = true;
  std::uint64_t lock_limit_bytes = kUnlimited;
  std::uint32_t devices = 1;
  std::uint32_t ports = 1;
  std::vector<std::uint32_t> ports_down{};  // Counted from 1, through all devices.
  std::vector<std::uint16_t> pkeys{};
  bool stats = false;
};

}  // namespace sluice::soft
