#include "memory/domain.hpp"

#include <cerrno>
#include <utility>

namespace sluice::memory {

Domain::Domain(std::shared_ptr<verbs::Device> device, const Options& options)
    : device_{std::move(device)}, relaxes_ordering_{options.relaxed_ordering} {
  const Choice windows = options.memory_windows;
  if (windows == Choice::on && device_->has_windows()) device_->trust(verbs::Feature::window);
  bindable_ = windows != Choice::off && device_->uses(verbs::Feature::window);
}

verbs::MwHandle Domain::take_window() {
  if (device_->abandoned()) return nullptr;
  if (const std::scoped_lock lock{mutex_}; !spare_windows_.empty()) {
    verbs::MwHandle window = std::move(spare_windows_.back());
    spare_windows_.pop_back();
    return window;
  }
  ibv_mw* const window = ibv_alloc_mw(device_->protection_domain(), IBV_MW_TYPE_2);
  if (window == nullptr && errno != ENOMEM) {
    device_->drop(verbs::Feature::window, "it cannot allocate one");
  }
  return device_->own<verbs::MwHandle>(window);
}

void Domain::return_window(verbs::MwHandle unbound) {
  const std::scoped_lock lock{mutex_};
  spare_windows_.push_back(std::move(unbound));
}

}  // namespace sluice::memory
