#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "memory/heap.hpp"
#include "wire/message.hpp"

namespace sluice::memory {

// A peer's right to write exactly one range, until this is destroyed. It is a registration of
// that range or, which spares hardware the registration, a window onto a pool's slab.
class Exposure {
 public:
  // Works everywhere.
  static Result<Exposure> by_registration(Heap& heap, const Domain& domain, Span span);
  // Nothing unless `span` is pool memory and the device has a window to spare.
  static std::optional<Exposure> by_window(Heap& heap, std::shared_ptr<Domain> domain, Span span);

  [[nodiscard]] wire::RemoteRange range() const;

  // A window opens only when this has passed through the link's send queue.
  [[nodiscard]] bool has_window() const { return window_ != nullptr; }
  void describe_bind(ibv_send_wr& request) const;
  void describe_invalidation(ibv_send_wr& request) const;

  // That, or the peer's done message, has closed the window, so it can serve again at no cost.
  void note_invalidated();
  // A bound window keeps its queue pair from being destroyed.
  void destroy_window() { window_.reset(); }

 private:
  Exposure(Span span, std::shared_ptr<Registration> registration);

  Span span_;
  std::uint32_t key_;
  std::shared_ptr<Domain> domain_;
  std::shared_ptr<Registration> registration_;
  verbs::MwHandle window_;
};

}  // namespace sluice::memory
