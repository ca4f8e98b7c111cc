#pragma once

#include <cstdint>
#include <memory>

#include "memory/buffer_list.hpp"
#include "memory/domain.hpp"
#include "memory/pin_budget.hpp"

namespace sluice::memory {

enum class Access : std::uint8_t {
  read,         // The adapter reads it. It may be read-only memory.
  local_write,  // It also receives into it.
  bindable,     // Windows onto it may be opened; by itself it gives a peer nothing.
  remote_write,
};

// A memory region, and its charge on the budget.
class Registration : Immovable {
 public:
  // Errc::no_memory means "not now": it may work when others have let go.
  static Result<std::shared_ptr<Registration>> create(const Domain& domain, PinBudget& budget,
                                                      PinUse use, Span span, Access access);

  Registration(std::shared_ptr<verbs::Device> device, PinBudget& budget, PinUse use);
  ~Registration();

  [[nodiscard]] const verbs::Device& device() const { return *device_; }
  [[nodiscard]] ibv_mr& region() const { return *region_; }

 private:
  std::shared_ptr<verbs::Device> device_;
  PinBudget& budget_;
  PinUse use_;
  std::size_t charge_ = 0;
  verbs::MrHandle region_;
};

}  // namespace sluice::memory
