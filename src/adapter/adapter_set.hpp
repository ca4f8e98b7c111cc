#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "adapter/adapter.hpp"
#include "base/descriptor.hpp"
#include "verbs/port_addresses.hpp"

namespace sluice::adapter {

struct AdapterPort {
  std::shared_ptr<Adapter> adapter;
  verbs::Port port;
};

// A port that has never been up is taken to have no cable, unless no port is up.
enum class PortHealth : std::uint8_t { up, down, unused };
using PortHealths = std::map<std::string, PortHealth>;

// The adapters of one engine: opened when first needed, and replaced when they have failed.
class AdapterSet : Immovable {
 public:
  AdapterSet(memory::Heap& heap, Runtime& runtime) : heap_{heap}, runtime_{runtime} {}

  // Before anything else, and again in a forked child.
  Status open_descriptors();
  // Readable when an armed completion queue, or a device, has an event.
  [[nodiscard]] int completion_descriptor() const {
    return completions_ ? completions_->descriptor() : -1;
  }
  [[nodiscard]] int event_descriptor() const { return events_->descriptor(); }

  // The host's ports as they are now. Handshakes that begin together share one reading.
  Result<std::shared_ptr<const verbs::PortTable>> ports() {
    return ports([] { return std::ignore; });
  }
  // A reading waits for firmware. It needs no lock while the guard from `let_go()` lives.
  Result<std::shared_ptr<const verbs::PortTable>> ports(auto&& let_go) {
    if (has_reading_to_share()) return ports_;
    Reading reading = begin_reading();
    {
      [[maybe_unused]] const auto guard = let_go();
      read(reading);
    }
    return take_up(std::move(reading));
  }
  // The same in brief, for rails. It can be some seconds old, unless a port has had an event.
  const wire::PortAddresses& port_addresses();
  bool ports_have_changed_since(Instant then) {
    port_addresses();
    return ports_changed_ > then;
  }
  // Of each port that the options allow, or did before it vanished. As old as port_addresses().
  PortHealths port_healths();
  // Whether the options allowed more than one at the last reading, up or down.
  [[nodiscard]] bool has_several_ports() const { return allowed_ports_ > 1; }
  // What the options allow, and lockable memory.
  [[nodiscard]] std::uint32_t most_rails() const;
  // The port that the options mean where no address says more.
  Result<AdapterPort> preferred();
  Result<std::shared_ptr<Adapter>> named(std::string_view device_name);

  bool poll() {
    bool any = false;
    for (const Member& member : members_) any |= member.adapter->poll();
    return any;
  }
  void for_each(void (Adapter::*action)()) {
    for (const Member& member : members_) (*member.adapter.*action)();
  }
  // Stops watching failed adapters, and drops them once their links have.
  void prune();
  // Gives back unused buffers, and closes idle adapters but for the one last asked for.
  void trim();

  // For a forked child: lets go of all that was inherited, with no verbs call.
  void abandon();
  void fail_all(const Error& error);

 private:
  struct Member {
    std::shared_ptr<Adapter> adapter;
    bool watched;
  };

  using Devices = std::map<std::string, std::shared_ptr<verbs::Device>, std::less<>>;
  // It keeps open the devices that it queries.
  struct Reading {
    std::uint64_t events_before;
    Devices in_use;
    Devices bystanders;
    Result<verbs::PortTable> table{};
  };

  [[nodiscard]] std::shared_ptr<Adapter> find(std::string_view device_name) const;
  Result<std::shared_ptr<verbs::Device>> bystander(Devices& kept, const std::string& name) const;
  [[nodiscard]] std::optional<unsigned> common_numa_node() const;
  [[nodiscard]] bool has_reading_to_share() const;
  [[nodiscard]] Reading begin_reading() const;
  void read(Reading& reading) const;
  Result<std::shared_ptr<const verbs::PortTable>> take_up(Reading reading);
  void note_reading(verbs::PortTable table, std::uint64_t events_before);
  [[nodiscard]] bool reading_is_within(Duration age) const;
  Result<std::shared_ptr<Adapter>> open(std::shared_ptr<verbs::Device> device);

  // Stops watching the adapters that are `unwanted`, and drops those that no link holds.
  void retire(auto&& unwanted);

  memory::Heap& heap_;
  Runtime& runtime_;
  std::optional<ReadySet> completions_;
  std::optional<ReadySet> events_;
  verbs::FeatureRecords features_;  // What was learnt of a device outlives its adapter.
  std::vector<Member> members_;
  std::string last_named_;

  std::shared_ptr<const verbs::PortTable> ports_;
  Instant ports_read_;
  Instant ports_changed_;
  std::uint64_t events_at_reading_ = 0;
  wire::PortAddresses addresses_;
  PortHealths healths_;
  std::size_t allowed_ports_ = 0;
  std::size_t allowed_devices_ = 0;
  // Opened only to read their ports. They are kept while connections keep coming.
  Devices bystanders_;
};

}  // namespace sluice::adapter
