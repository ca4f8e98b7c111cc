#include "memory/domain.hpp"

#include <cerrno>
#include <utility>

namespace sluice::memory {

Domain::Domain(std::shared_ptr<verbs::Device> device, Choice windows)
    : device_{std::move(device)},
      bindable_{device_->has_windows() && (windows == Choice::on || (windows == Choice::automatic &&
                                                                     !device_->is_soft_roce()))},
      uses_windows_{bindable_} {}

verbs::MwHandle Domain::take_window() {
  if (const std::scoped_lock lock{mutex_}; !spare_windows_.empty()) {
    verbs::MwHandle window = std::move(spare_windows_.back());
    spare_windows_.pop_back();
    return window;
  }
  ibv_mw* const window = ibv_alloc_mw(device_->protection_domain(), IBV_MW_TYPE_2);
  if (window == nullptr && errno != ENOMEM) distrust_windows();
  return device_->own<verbs::MwHandle>(window);
}

void Domain::return_window(verbs::MwHandle unbound) {
  const std::scoped_lock lock{mutex_};
  spare_windows_.push_back(std::move(unbound));
}

}  // namespace sluice::memory
