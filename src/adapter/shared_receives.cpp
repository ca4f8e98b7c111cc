#include "adapter/shared_receives.hpp"

#include <utility>

namespace sluice::adapter {

Result<std::unique_ptr<SharedReceives>> SharedReceives::create(const verbs::Device& device,
                                                               BufferBank& bank,
                                                               std::uint32_t capacity) {
  capacity = std::min(capacity, static_cast<std::uint32_t>(device.limits().max_srq_wr));
  // An iWARP connection dies of an empty receive queue.
  if (device.is_iwarp() || device.limits().max_srq == 0 || capacity < BufferBank::kChunkBuffers) {
    return nullptr;
  }
  ibv_srq_init_attr attributes{.srq_context = nullptr, .attr = {capacity, 1, 0}};
  auto handle =
      device.own<verbs::SrqHandle>(ibv_create_srq(device.protection_domain(), &attributes));
  if (!handle) return nullptr;

  auto shared = std::make_unique<SharedReceives>(std::move(handle), bank, capacity);
  Status filled = shared->refill();
  if (filled && !shared->arm_low_event()) filled = shared->on_low();
  if (!filled) return forward_failure(filled);
  return shared;
}

SharedReceives::SharedReceives(verbs::SrqHandle handle, BufferBank& bank, std::uint32_t capacity)
    : queue_{bank}, handle_{std::move(handle)}, capacity_{capacity}, depth_{least_depth()} {}

std::uint32_t SharedReceives::least_depth() const { return std::min(capacity_, 64U); }

Status SharedReceives::refill() {
  ++refills_;
  Status filled = queue_.fill(handle_.get(), depth_);
  if (filled || filled.error().code != Errc::no_memory ||
      queue_.held() < BufferBank::kChunkBuffers) {
    return filled;
  }
  depth_ = queue_.held();  // Short of memory: senders will be asked to retry more often.
  return {};
}

bool SharedReceives::arm_low_event() {
  ibv_srq_attr attributes{.max_wr = 0, .max_sge = 0, .srq_limit = depth_ / 4};
  return ibv_modify_srq(handle_.get(), &attributes, IBV_SRQ_LIMIT) == 0;
}

Status SharedReceives::on_low() {
  depth_ = std::min(2 * depth_, capacity_);
  return refill().map([&] { arm_low_event(); });
}

// Posted buffers cannot be taken back, so the queue really shrinks as messages use them up.
void SharedReceives::shrink_if_quiet() {
  constexpr std::uint32_t kRefillsWhenBusy = 8;
  if (std::exchange(refills_, 0) >= kRefillsWhenBusy || depth_ <= least_depth()) return;
  depth_ = std::max(depth_ / 2, least_depth());
  arm_low_event();
}

}  // namespace sluice::adapter
