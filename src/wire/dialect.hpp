#pragma once

#include <cstdint>

namespace sluice::wire {

constexpr std::uint32_t kStockReceiveDepth = 20;

// What may be said on one connection. The defaults are what a stock peer understands.
struct Dialect {
  // 0 is the stock protocol. From 1 on there are partial grants, aborts, holds and mutual goodbyes.
  // From 2 on a session outlives its queue pairs.
  std::uint16_t version = 0;
  std::uint32_t send_credits = kStockReceiveDepth;
  std::uint32_t receive_credits = kStockReceiveDepth;

  bool packs = false;                // Small messages may share a send.
  bool peer_invalidates = false;     // The peer's done message can revoke a memory window.
  bool peer_oversubscribes = false;  // A credit does not promise that a buffer is waiting.
  bool peer_answers_reads = false;   // Its adapter answers a zero-length read. Only on iWARP.
  bool rails = false;                // Both ends would use several ports, and one has them.

  [[nodiscard]] bool is_stock() const { return version == 0; }
  [[nodiscard]] bool resumes() const { return version >= 2; }
};

}  // namespace sluice::wire
