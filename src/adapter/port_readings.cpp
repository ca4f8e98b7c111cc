// When a set of adapters reads the host's ports, and what it keeps of that.
#include <algorithm>
#include <set>
#include <utility>

#include "adapter/adapter_set.hpp"

namespace sluice::adapter {
namespace {

// Longer than the gap between readings while a port is awaited.
constexpr Duration kBystandersStay = std::chrono::seconds{8};

PortHealths healths_after(PortHealths healths, const verbs::Ports& seen_now) {
  for (auto& [name, health] : healths) {
    if (health == PortHealth::up) health = PortHealth::down;
  }
  for (const verbs::Port* port : seen_now) {
    PortHealth& health = healths.try_emplace(port->name, PortHealth::unused).first->second;
    if (port->active()) health = PortHealth::up;
  }
  return healths;
}

}  // namespace

// Nobody reads a bystander's events, so only a query shows that it has died.
Result<std::shared_ptr<verbs::Device>> AdapterSet::bystander(Devices& kept,
                                                             const std::string& name) const {
  const auto open = kept.find(name);
  if (open != kept.end() && verbs::query_port(*open->second, 1)) return open->second;
  return verbs::Device::open(name, runtime_.log).map([&](auto device) {
    return kept[name] = std::move(device);
  });
}

void AdapterSet::close_bystanders() {
  Devices closing = std::exchange(bystanders_, {});
  if (!closing.empty()) runtime_.timers.do_aside([&] { closing.clear(); });
}

bool AdapterSet::has_reading_to_share() const {
  return ports_.use_count() > 1 && reading_is_within(std::chrono::milliseconds{100});
}

Result<std::shared_ptr<const verbs::PortTable>> AdapterSet::ports(const Timers::Aside& aside) {
  if (has_reading_to_share()) return ports_;
  Reading reading = begin_reading();
  aside ? aside([&] { read(reading); }) : read(reading);
  return take_up(std::move(reading));
}

AdapterSet::Reading AdapterSet::begin_reading() const {
  Reading reading{runtime_.counters[Counter::port_events], {}, bystanders_};
  for (const auto& [adapter, watched] : members_) {
    if (!adapter->failed()) reading.in_use[adapter->device().name()] = adapter->domain()->device();
  }
  return reading;
}

void AdapterSet::read(Reading& reading) const {
  reading.table = verbs::read_port_table(runtime_.options, [&](const std::string& name) {
    const auto open = reading.in_use.find(name);
    return open != reading.in_use.end() ? open->second : bystander(reading.bystanders, name);
  });
}

Result<std::shared_ptr<const verbs::PortTable>> AdapterSet::take_up(Reading reading) {
  bystanders_ = std::move(reading.bystanders);
  if (!bystanders_.empty()) runtime_.timers.start(bystanders_stay_, kBystandersStay);
  Result<verbs::PortTable>& table = reading.table;
  if (table) {
    note_reading(std::move(*table), reading.events_before);
  } else if (!ports_ || table.error().code != Errc::no_descriptors) {
    // Reading takes descriptors that the connection itself does not need.
    if (table.error().code == Errc::no_device) healths_ = healths_after(healths_, {});
    return forward_failure(table);
  }
  return ports_;
}

bool AdapterSet::reading_is_within(Duration age) const {
  return ports_ && runtime_.timers.now() - ports_read_ < age &&
         events_at_reading_ == runtime_.counters[Counter::port_events];
}

void AdapterSet::note_reading(verbs::PortTable table, std::uint64_t events_before) {
  const verbs::Ports allowed = verbs::allowed_ports(table, runtime_.options);
  std::set<std::string_view> devices;
  for (const verbs::Port* port : allowed) devices.insert(port->device);
  healths_ = healths_after(healths_, allowed);
  allowed_ports_ = allowed.size();
  allowed_devices_ = devices.size();
  wire::PortAddresses addresses = verbs::port_addresses(table, runtime_.options);
  if (addresses != addresses_ || events_at_reading_ != events_before) {
    ports_changed_ = runtime_.timers.now();
  }
  addresses_ = std::move(addresses);
  ports_ = std::make_shared<const verbs::PortTable>(std::move(table));
  ports_read_ = runtime_.timers.now();
  events_at_reading_ = events_before;
}

// Readings get rarer while nothing changes. But a device that is not open has no events to tell of
// a port's return.
bool AdapterSet::reading_is_stale() const {
  using namespace std::chrono_literals;
  const Duration longest = ports_ && !ports_->has_inactive_port() ? 30s : 2s;
  return !reading_is_within(std::clamp<Duration>(ports_read_ - ports_changed_, 1s, longest));
}

void AdapterSet::refresh_ports(const Timers::Aside& aside) {
  if (reading_is_stale()) static_cast<void>(attempt([&] { return ports(aside); }));
}

void AdapterSet::refresh_ports_soon() {
  if (!refresh_.running() && reading_is_stale()) runtime_.timers.start(refresh_, {});
}

PortHealths AdapterSet::port_healths() const {
  PortHealths healths = healths_;
  if (std::ranges::count(healths, PortHealth::up, &PortHealths::value_type::second) == 0) {
    for (auto& [name, health] : healths) health = PortHealth::down;
  }
  return healths;
}

}  // namespace sluice::adapter
