#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "adapter/adapter.hpp"
#include "base/descriptor.hpp"
#include "verbs/port.hpp"

namespace sluice::adapter {

struct AdapterPort {
  std::shared_ptr<Adapter> adapter;
  verbs::Port port;
};

// The adapters of one engine: opened when first needed, and replaced when they have failed.
class AdapterSet : Immovable {
 public:
  AdapterSet(memory::Heap& heap, Basics& basics) : heap_{heap}, basics_{basics} {}

  // Before anything else, and again in a forked child.
  Status open_descriptors();
  // Readable when an armed completion queue, or a device, has an event.
  [[nodiscard]] int completion_descriptor() const {
    return completions_ ? completions_->descriptor() : -1;
  }
  [[nodiscard]] int event_descriptor() const { return events_->descriptor(); }

  // The port that the options mean, as it is now. It is chosen once: another port may be on
  // another fabric.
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
  // Gives back unused buffers, and closes idle adapters but for the preferred one.
  void trim();

  // For a forked child: lets go of all that was inherited, with no verbs call.
  void abandon();
  void fail_all(const Error& error);

 private:
  struct Member {
    std::shared_ptr<Adapter> adapter;
    bool watched;
  };

  [[nodiscard]] std::shared_ptr<Adapter> find(std::string_view device_name) const;
  Result<std::shared_ptr<Adapter>> open(std::shared_ptr<verbs::Device> device);

  // Stops watching the adapters that are `unwanted`, and drops those that no link holds.
  void retire(auto&& unwanted);

  memory::Heap& heap_;
  Basics& basics_;
  std::optional<ReadySet> completions_;
  std::optional<ReadySet> events_;
  std::vector<Member> members_;
  std::string preferred_device_;
  std::uint8_t preferred_port_ = 0;
};

}  // namespace sluice::adapter
