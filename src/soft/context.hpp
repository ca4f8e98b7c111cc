// An opened device. It owns every object made on it, as the kernel does.
#pragma once

#include <algorithm>
#include <map>
#include <tuple>

#include "soft/device.hpp"
#include "soft/qp.hpp"

namespace sluice::soft {

class Context : public ibv_context {
 public:
  enum class Health : std::uint8_t { working, failed, removed };
  struct Event {
    ibv_async_event event;
    Resource* subject;  // Null for a port or the device.
  };

  explicit Context(Device& opened);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  [[nodiscard]] Device& adapter() const { return static_cast<Device&>(*device); }
  [[nodiscard]] Host& host() const { return adapter().host(); }
  [[nodiscard]] const Settings& settings() const { return adapter().settings(); }

  template <class T, class... Arguments>
  T* create(Arguments&&... arguments) {
    require(works(), EIO);
    auto object = std::make_unique<T>(std::forward<Arguments>(arguments)...);
    const std::uint32_t serial = object->serial();
    return all<T>().emplace(serial, std::move(object)).first->second.get();
  }
  template <class T>
  void destroy(T& object) {
    all<T>().erase(object.serial());
  }
  template <class T>
  void each(const auto& visit) {
    for (auto& [serial, object] : all<T>()) visit(*object);
  }
  template <class T>
  bool any(const auto& test) {
    return std::ranges::any_of(all<T>(), [&](auto& entry) { return test(*entry.second); });
  }
  template <class T>
  std::size_t count() {
    return all<T>().size();
  }

  void raise(const ibv_async_event& event, Resource* subject = nullptr);
  EventQueue<Event>& events() { return events_; }

  [[nodiscard]] Health health() const { return health_; }
  [[nodiscard]] bool works() const { return health_ == Health::working; }
  // Stops all work for good, without a completion or an event.
  void stop(Health health);
  bool can_touch(Range range);

  bool counted = true;  // False for the contexts that rdma_cm keeps for itself.

 private:
  template <class T>
  using Objects = std::map<std::uint32_t, std::unique_ptr<T>>;  // Ordered, so that runs replay.
  template <class T>
  Objects<T>& all() {
    return std::get<Objects<T>>(objects_);
  }

  Descriptor command_{eventfd(0, EFD_CLOEXEC)};  // Only there for a forked child to close.
  EventQueue<Event> events_;
  Health health_ = Health::working;
  // Users come before what they use.
  std::tuple<Objects<Qp>, Objects<Srq>, Objects<Window>, Objects<Mr>, Objects<Cq>, Objects<Channel>,
             Objects<Pd>>
      objects_;
};

}  // namespace sluice::soft
