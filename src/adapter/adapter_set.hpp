#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string_view>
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

  // The host's ports as they are now. Handshakes that begin together share one reading. It waits
  // for firmware, and needs no lock, so that part is handed to `aside`.
  Result<std::shared_ptr<const verbs::PortTable>> ports(const Timers::Aside& aside = {});
  // Reads them if one has had an event or the last reading is old. If that fails, the last serves.
  void refresh_ports(const Timers::Aside& aside);
  // Leaves that to a timer, for a caller that cannot let go of the lock.
  void refresh_ports_soon();
  // The last reading in brief. Rails ask again and again, so they can wait for the next.
  const wire::PortAddresses& port_addresses() {
    refresh_ports_soon();
    return addresses_;
  }
  bool ports_have_changed_since(Instant then) {
    refresh_ports_soon();
    return ports_changed_ >= then;
  }
  // Of each port that the options allowed at the last reading, or did before it vanished.
  [[nodiscard]] PortHealths port_healths() const;
  // Whether the options allowed more than one at the last reading, up or down.
  [[nodiscard]] bool has_several_ports() const { return allowed_ports_ > 1; }
  // What the options allow, and lockable memory.
  [[nodiscard]] std::uint32_t most_rails() const;
  // The port that the options mean where no address says more.
  Result<AdapterPort> preferred();
  Result<std::shared_ptr<Adapter>> named(std::string_view device_name);

  // Returns whether there was any completion.
  bool poll() {
    const std::uint64_t before = runtime_.counters[Counter::completions];
    for (const Member& member : members_) member.adapter->poll();
    return runtime_.counters[Counter::completions] != before;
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
  void close_bystanders();
  [[nodiscard]] std::optional<unsigned> common_numa_node() const;
  [[nodiscard]] bool has_reading_to_share() const;
  [[nodiscard]] Reading begin_reading() const;
  void read(Reading& reading) const;
  Result<std::shared_ptr<const verbs::PortTable>> take_up(Reading reading);
  void note_reading(verbs::PortTable table, std::uint64_t events_before);
  [[nodiscard]] bool reading_is_within(Duration age) const;
  [[nodiscard]] bool reading_is_stale() const;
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
  // Opened only to read their ports. They are kept while readings keep coming.
  Devices bystanders_;
  Timer bystanders_stay_{[this] { close_bystanders(); }};
  Timer refresh_{[this] {
    refresh_ports([this](const Timers::Work& work) { runtime_.timers.do_aside(work); });
  }};
};

}  // namespace sluice::adapter
