// One opened device, and the handles that own verbs objects on it.
#pragma once

#include <infiniband/verbs.h>

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/log.hpp"
#include "verbs/providers.hpp"

namespace sluice::verbs {

class Device;

// A destroy can fail (the device was removed), so it is reported and life goes on.
template <auto Destroy>
struct Deleter {
  const Device* device = nullptr;
  void operator()(auto* object) const noexcept;
};

template <typename T, auto Destroy>
using Handle = std::unique_ptr<T, Deleter<Destroy>>;

using ChannelHandle = Handle<ibv_comp_channel, ibv_destroy_comp_channel>;
using CqHandle = Handle<ibv_cq, ibv_destroy_cq>;
using SrqHandle = Handle<ibv_srq, ibv_destroy_srq>;
using QpHandle = Handle<ibv_qp, ibv_destroy_qp>;
using MrHandle = Handle<ibv_mr, ibv_dereg_mr>;

int deallocate_window(ibv_mw* window);  // ibv_dealloc_mw has no address: it is static inline.
using MwHandle = Handle<ibv_mw, deallocate_window>;

class Device : Immovable {
 public:
  static Result<std::vector<std::string>> names();
  static Result<std::shared_ptr<Device>> open(std::string_view name, Log& log);

  Device(std::string_view name, Log& log) : name_{name}, log_{log} {}

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] ibv_context* context() const { return context_.get(); }
  [[nodiscard]] ibv_pd* protection_domain() const { return pd_.get(); }
  [[nodiscard]] const ibv_device_attr& limits() const { return limits_; }

  [[nodiscard]] std::optional<unsigned> numa_node() const { return numa_node_; }
  [[nodiscard]] bool is_iwarp() const { return iwarp_; }
  [[nodiscard]] Make make() const { return provider_.make; }
  [[nodiscard]] const Provider& provider() const { return provider_; }
  [[nodiscard]] bool is_soft_roce() const { return make() == Make::soft_roce; }
  // Whether it says that it has type 2 memory windows, trusted or not.
  [[nodiscard]] bool has_windows() const;
  [[nodiscard]] bool sends_invalidations() const { return uses(Feature::invalidate); }

  [[nodiscard]] bool uses(Feature feature) const {
    return record_->standing(feature).load(std::memory_order_relaxed) == Standing::used;
  }
  // Before its first use: takes up what was learnt when it was last open.
  void share_features(FeatureRecords& records);
  // Before its first use: on the user's word, against the table. One that was dropped stays so.
  void trust(Feature feature);
  void drop(Feature feature, std::string_view why);
  void on_completed(Feature feature) { record_->proven.add(feature); }
  // Drops the feature, unless the status points to another cause. Returns whether it is to blame.
  bool on_failed(Feature feature, ibv_wc_status status);

  // For a forked child, to which all of this belongs no longer: lets go of the descriptors, and
  // from now on no verbs call may be made. Handles know that.
  void abandon();
  [[nodiscard]] bool abandoned() const { return abandoned_; }

  template <typename AnyHandle>
  AnyHandle own(AnyHandle::pointer object) const {
    return AnyHandle{object, {this}};
  }
  void report_failed_destroy(int code) const noexcept;
  // Some object could not be destroyed, and lives on until the device is closed.
  [[nodiscard]] bool leaks() const { return leaks_; }

 private:
  Status set_up(ibv_device& listed);
  void trust_provider();

  std::string name_;
  Log& log_;
  ibv_device_attr limits_{};
  std::optional<unsigned> numa_node_;
  Provider provider_;
  std::shared_ptr<FeatureRecord> record_ = std::make_shared<FeatureRecord>();
  bool iwarp_ = false;
  bool abandoned_ = false;
  mutable std::atomic<bool> leaks_ = false;
  Handle<ibv_context, ibv_close_device> context_;
  Handle<ibv_pd, ibv_dealloc_pd> pd_;
};

template <auto Destroy>
void Deleter<Destroy>::operator()(auto* object) const noexcept {
  if (device->abandoned()) return;
  if (const int code = Destroy(object); code != 0) device->report_failed_destroy(code);
}

}  // namespace sluice::verbs
