// The real providers that the adapter can imitate. doc/adapters.md says what was read.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace sluice::soft {

enum class Transport : std::uint8_t { infiniband, roce, iwarp };

// What becomes of a WR that uses some feature.
enum class Support : std::uint8_t { refused, works, fails };

// Type 2 memory windows.
enum class Windows : std::uint8_t {
  none,
  claimed,  // The device reports them, and the provider cannot allocate one.
  counted,
  uncounted,  // They work, but max_mw is 0.
};

// What a provider does with the first gather entry of a WR whose num_sge is 0.
enum class EntryZero : std::uint8_t {
  ignored,
  taken,     // A write or read uses it whenever sg_list is not null.
  examined,  // Its length is read if a write heads a chain of two.
};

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
  [[nodiscard]] bool has_windows() const {
    return windows == Windows::counted || windows == Windows::uncounted;
  }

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
  bool srq = false;
  Windows windows = Windows::none;
  bool memory_extensions = false;  // The claim that includes send with invalidate.
  Support invalidate = Support::works;
  Support empty_write = Support::works;
  Support bind = Support::works;
  EntryZero entry_zero = EntryZero::ignored;
  bool rounds_depth_up = false;
  bool either_link_layer = false;
  bool roce_v1 = true;
  // Sends and writes complete once TCP has their bytes.
  bool early_completion = false;
  // Soft-RoCE's departures from hardware: early slots, stale CQEs, missing events, loose windows.
  bool rxe_quirks = false;
  // With no system call and no print.
  bool posts_quietly = false;
  bool polls_quietly = false;
};

// The first is the default.
std::span<const Profile> profiles();

}  // namespace sluice::soft
