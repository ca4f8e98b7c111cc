#include "adapter/adapter_set.hpp"

#include <utility>

#include "memory/lock_limit.hpp"

namespace sluice::adapter {
namespace {

// No link or handshake holds it.
bool is_idle(const std::shared_ptr<Adapter>& adapter) { return adapter.use_count() == 1; }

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

Result<AdapterPort> AdapterSet::preferred() {
  if (preferred_device_.empty()) {
    auto choice = verbs::choose_port(basics_.options, basics_.log);
    if (!choice) return forward_failure(choice);
    preferred_device_ = choice->device->name();
    preferred_port_ = choice->port.number;
    if (const auto opened = open(std::move(choice->device)); !opened)
      return forward_failure(opened);
  }
  auto adapter = named(preferred_device_);
  if (!adapter) return forward_failure(adapter);
  auto port = verbs::query_port((*adapter)->device(), preferred_port_);
  if (!port) return forward_failure(port);
  if (!port->active()) return failure(Errc::network_down, "the port {} is down", port->name);
  return AdapterPort{std::move(*adapter), std::move(*port)};
}

Result<std::shared_ptr<Adapter>> AdapterSet::named(std::string_view device_name) {
  if (std::shared_ptr<Adapter> adapter = find(device_name)) return adapter;
  return verbs::Device::open(device_name, basics_.log).and_then([&](auto device) {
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
  retire([](const std::shared_ptr<Adapter>& other) { return other->failed() || is_idle(other); });
  const auto limit = memory::usable_pin_limit(basics_.options, *device);
  if (!limit) return forward_failure(limit);
  heap_.budget().cap(*limit);

  auto adapter = Adapter::open(std::move(device), heap_, basics_);
  if (!adapter) return adapter;
  Status watched = completions_->add((*adapter)->completion_descriptor());
  if (watched) watched = events_->add((*adapter)->event_descriptor());
  if (!watched) return forward_failure(watched);
  members_.push_back({*adapter, true});
  return adapter;
}

void AdapterSet::prune() {
  retire([](const std::shared_ptr<Adapter>& adapter) { return adapter->failed(); });
}

void AdapterSet::trim() {
  for_each(&Adapter::trim);
  retire([&](const std::shared_ptr<Adapter>& adapter) {
    return is_idle(adapter) && adapter->device().name() != preferred_device_;
  });
}

void AdapterSet::abandon() {
  completions_.reset();
  events_.reset();
  for (auto& [adapter, watched] : members_) {
    adapter->abandon();
    watched = false;
  }
}

void AdapterSet::fail_all(const Error& error) {
  for (const Member& member : members_) member.adapter->fail(error);
}

}  // namespace sluice::adapter
