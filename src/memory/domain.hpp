#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "base/options.hpp"
#include "verbs/device.hpp"

namespace sluice::memory {

// What memory needs of one device: its protection domain and its spare windows. Thread-safe.
class Domain : Immovable {
 public:
  Domain(std::shared_ptr<verbs::Device> device, const Options& options);

  [[nodiscard]] const std::shared_ptr<verbs::Device>& device() const { return device_; }

  // Pool memory is registered once, so whether it can ever take a window is settled at the start.
  [[nodiscard]] bool pools_are_bindable() const { return bindable_; }
  [[nodiscard]] bool uses_windows() const {
    return bindable_ && device_->uses(verbs::Feature::window);
  }

  // Safe, since only a completion is ever taken to show that bytes have arrived.
  [[nodiscard]] bool relaxes_ordering() const { return relaxes_ordering_; }

  // An unbound type 2 window, or null.
  verbs::MwHandle take_window();
  void return_window(verbs::MwHandle unbound);

 private:
  std::shared_ptr<verbs::Device> device_;
  bool bindable_;
  bool relaxes_ordering_;
  std::mutex mutex_;
  std::vector<verbs::MwHandle> spare_windows_;
};

}  // namespace sluice::memory
