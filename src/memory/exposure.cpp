#include "memory/exposure.hpp"

#include <utility>

#include "base/assert.hpp"

namespace sluice::memory {

Exposure::Exposure(Span span, std::shared_ptr<Registration> registration)
    : span_{span}, key_{registration->region().rkey}, registration_{std::move(registration)} {}

Result<Exposure> Exposure::by_registration(Heap& heap, const Domain& domain, Span span) {
  return heap.pin(domain, PinUse::granting, span, Access::remote_write).map([&](auto registration) {
    return Exposure{span, std::move(registration)};
  });
}

std::optional<Exposure> Exposure::by_window(Heap& heap, std::shared_ptr<Domain> domain, Span span) {
  auto slab = domain->uses_windows() ? heap.pin_slab(*domain, span) : nullptr;
  if (!slab) return std::nullopt;
  Exposure exposure{span, std::move(slab)};
  exposure.window_ = domain->take_window();
  if (!exposure.window_) return std::nullopt;
  exposure.key_ = ibv_inc_rkey(exposure.window_->rkey);
  exposure.domain_ = std::move(domain);
  return exposure;
}

wire::RemoteRange Exposure::range() const {
  return {address_of(span_), static_cast<std::uint32_t>(span_.size()), key_};
}

void Exposure::describe_bind(ibv_send_wr& request) const {
  SLUICE_ASSERT(has_window());
  request.opcode = IBV_WR_BIND_MW;
  request.sg_list = nullptr;
  request.bind_mw.mw = window_.get();
  request.bind_mw.rkey = key_;
  request.bind_mw.bind_info = {&registration_->region(), address_of(span_), span_.size(),
                               IBV_ACCESS_REMOTE_WRITE};
}

void Exposure::describe_invalidation(ibv_send_wr& request) const {
  SLUICE_ASSERT(has_window());
  request.opcode = IBV_WR_LOCAL_INV;
  request.sg_list = nullptr;
  request.invalidate_rkey = key_;
  request.send_flags |= IBV_SEND_FENCE;  // Or, before Linux 6.0, Soft-RoCE repeats it in a retry.
}

void Exposure::note_invalidated() {
  window_->rkey = key_;  // Providers read the old key while they post a bind, so only now.
  domain_->return_window(std::move(window_));
}

}  // namespace sluice::memory
