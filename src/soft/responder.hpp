// The responder's rules. The sender runs them itself, on the target's board, which is why an idle
// or stopped process still receives and acknowledges.
#pragma once

#include <array>

#include "soft/fabric.hpp"
#include "soft/settings.hpp"

namespace sluice::soft {

// Part of a scatter list.
class Pieces {
 public:
  Pieces(std::span<const ibv_sge> sges, Range part);
  [[nodiscard]] std::span<const iovec> span() const { return {pieces_.data(), count_}; }

 private:
  std::array<iovec, kMaxSge> pieces_;
  std::size_t count_ = 0;
};

std::uint64_t total_length(std::span<const ibv_sge> sges);
bool overlaps(std::span<const ibv_sge> sges, Range range);

struct KeyUse {
  std::uint32_t key;
  Range range;
  std::uint32_t access;
  std::uint32_t pd;
  std::uint32_t qp_serial = 0;  // 0 for local use, which no window allows.
};

bool permits(const Board& board, Base base, const KeyUse& use);
bool permits_local(const Board& board, Base base, std::span<const ibv_sge> sges, std::uint32_t pd,
                   std::uint32_t access);
// Unbinds a window. False if the key is not that of a bound window in this PD.
bool invalidate(const Board& board, Base base, std::uint32_t key, std::uint32_t pd);

// What a send WR asks of the far side.
struct Message {
  ibv_wr_opcode opcode;
  std::uint64_t length;
  std::uint64_t remote_address;
  std::uint32_t rkey;
  std::uint32_t immediate;  // Or the key to invalidate.
  bool solicited;
};

struct Packet {
  const Path& path;
  const Message& message;
  std::uint32_t psn;
  Range part;  // Of the message.
  std::span<const iovec> local;
};

struct Reply {
  enum class Kind : std::uint8_t { ack, silence, busy, not_ready, error };

  Kind kind;
  ibv_wc_status status = IBV_WC_SUCCESS;
  std::uint8_t rnr_timer = 0;
};

Reply deliver(Peer& peer, const Packet& packet);

}  // namespace sluice::soft
