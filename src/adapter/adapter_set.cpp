// Opening and closing adapters. What is known of their ports is in port_readings.cpp.
#include "adapter/adapter_set.hpp"

#include <algorithm>
#include <utility>

#include "memory/lock_limit.hpp"

namespace sluice::adapter {
namespace {

constexpr std::size_t kLeastPinnedForEachRail = 2 * kMiB;

// No link or handshake holds it.
bool is_idle(const std::shared_ptr<Adapter>& adapter) { return adapter.use_count() == 1; }
// Closing it would not have to wait for a queue pair in mothballs either.
bool is_spare(const std::shared_ptr<Adapter>& adapter) {
  return is_idle(adapter) && !adapter->has_queue_pairs();
}

}  // namespace

Status AdapterSet::open_descriptors() {
  for (std::optional<ReadySet>* set : {&completions_, &events_}) {
    auto created = ReadySet::create();
    if (!created) return forward_failure(created);
    *set = std::move(*created);
  }
  return {};
}

std::shared_ptr<Adapter> AdapterSet::find(std::string_view device_name) const {
  for (const auto& [adapter, watched] : members_) {
    if (!adapter->failed() && adapter->device().name() == device_name) return adapter;
  }
  return nullptr;
}

std::uint32_t AdapterSet::most_rails() const {
  return static_cast<std::uint32_t>(std::clamp<std::size_t>(
      heap_.budget().limit() / kLeastPinnedForEachRail, 1, runtime_.options.rails));
}

Result<AdapterPort> AdapterSet::preferred() {
  const auto table = ports();
  if (!table) return forward_failure(table);
  const auto usable = verbs::usable_ports(**table, runtime_.options);
  if (!usable) return forward_failure(usable);
  const verbs::Port& port = *usable->front();
  return named(port.device).map([&](auto adapter) { return AdapterPort{adapter, port}; });
}

Result<std::shared_ptr<Adapter>> AdapterSet::named(std::string_view device_name) {
  last_named_ = device_name;
  if (std::shared_ptr<Adapter> adapter = find(device_name)) return adapter;
  return bystander(bystanders_, last_named_).and_then([&](auto device) {
    bystanders_.erase(last_named_);
    return open(std::move(device));
  });
}

void AdapterSet::retire(auto&& unwanted) {
  std::erase_if(members_, [&](Member& member) {
    if (!unwanted(member.adapter)) return false;
    if (std::exchange(member.watched, false)) {
      completions_->remove(member.adapter->completion_descriptor());
      events_->remove(member.adapter->event_descriptor());
    }
    return is_idle(member.adapter);
  });
}

Result<std::shared_ptr<Adapter>> AdapterSet::open(std::shared_ptr<verbs::Device> device) {
  // A low lock limit has room for the buffers of one adapter only.
  retire([](const std::shared_ptr<Adapter>& other) { return other->failed() || is_spare(other); });
  const auto limit = memory::usable_pin_limit(runtime_.options, *device);
  if (!limit) return forward_failure(limit);
  heap_.budget().cap(*limit);

  device->share_features(features_);
  members_.reserve(members_.size() + 1);
  const std::size_t sharers = std::clamp<std::size_t>(allowed_devices_, 1, most_rails());
  auto adapter = Adapter::open(std::move(device), heap_, runtime_, sharers);
  if (!adapter) return adapter;
  Status watched = completions_->add((*adapter)->completion_descriptor());
  if (watched) watched = events_->add((*adapter)->event_descriptor());
  if (!watched) return forward_failure(watched);
  members_.push_back({*adapter, true});
  heap_.prefer({.huge = true, .numa_node = common_numa_node()});
  return adapter;
}

// Any adapter may come to use any slab.
std::optional<unsigned> AdapterSet::common_numa_node() const {
  const auto node_of = [](const Member& member) { return member.adapter->device().numa_node(); };
  const std::optional<unsigned> first = node_of(members_.front());
  const bool same =
      std::ranges::all_of(members_, [&](const Member& each) { return node_of(each) == first; });
  return same ? first : std::nullopt;
}

void AdapterSet::prune() {
  retire([](const std::shared_ptr<Adapter>& adapter) { return adapter->failed(); });
}

void AdapterSet::trim() {
  for_each(&Adapter::trim);
  retire([&](const std::shared_ptr<Adapter>& adapter) {
    return is_spare(adapter) && adapter->device().name() != last_named_;
  });
}

void AdapterSet::abandon() {
  completions_.reset();
  events_.reset();
  refresh_.stop();
  for (auto& [adapter, watched] : members_) {
    adapter->abandon();
    watched = false;
  }
  for (const auto& [name, device] : bystanders_) device->abandon();
  bystanders_.clear();
}

void AdapterSet::fail_all(const Error& error) {
  for (const Member& member : members_) member.adapter->fail(error);
}

}  // namespace sluice::adapter
