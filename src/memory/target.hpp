#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "memory/exposure.hpp"

namespace sluice::memory {

struct TargetRules {
  bool all_at_once;  // The peer takes one grant for the whole message.
  std::size_t copy_limit;
};

// Where a peer writes a stretch of a message: always one contiguous range, which is the caller's
// own memory or else a bounce buffer. Made and finished outside the engine's lock.
class Target {
 public:
  // Covers at least one and at most `wanted` bytes at the cursor.
  // Errc::no_memory means "when other transfers have let go"; Errc::no_buffers, that the system
  // must have more first; Errc::message_too_large, that it is beyond the budget.
  static Result<Target> expose(Heap& heap, const std::shared_ptr<Domain>& domain,
                               const Cursor& cursor, std::size_t wanted, TargetRules rules);

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] Exposure& exposure() { return *exposure_; }

  // Shuts the peer out, and then brings what it wrote to the caller's memory.
  void deliver(Heap& heap);

 private:
  Target(const Cursor& destination, std::size_t bytes) : destination_{destination}, bytes_{bytes} {}

  Status open_by_registration(Heap& heap, const Domain& domain, Span span);
  Status open_in_place(Heap& heap, const std::shared_ptr<Domain>& domain);
  Status open_bounce(Heap& heap, const std::shared_ptr<Domain>& domain);

  Cursor destination_;
  std::size_t bytes_;
  Block bounce_;
  std::optional<Exposure> exposure_;
};

}  // namespace sluice::memory
