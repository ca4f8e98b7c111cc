#include <algorithm>
#include <cerrno>
#include <list>
#include <utility>

#include "base/assert.hpp"
#include "connect/cm_handshake.hpp"
#include "connect/transports.hpp"

namespace sluice::connect {
namespace {

constexpr int kCmBacklog = 16384;
constexpr Duration kListenAgain = std::chrono::milliseconds{250};
constexpr Duration kListenersAbsence = std::chrono::milliseconds{100};

// One that is bound to a device's address goes deaf when the device is removed or, in a bond, the
// address moves to another. It then listens on all addresses, which needs no device: a client that
// redialled between the device's return and a new listener would take the process for dead.
class CmListener : Immovable {
 public:
  CmListener(CmChannel& channel, Timers& timers, SocketAddress local)
      : channel_{channel}, timers_{timers}, local_{local}, retry_{[this] { keep_trying(); }} {}

  void keep_trying() {
    if (!attempt([&] { return open(local_); })) timers_.start(retry_, kListenAgain);
  }

  [[nodiscard]] bool is_widened() const { return widened_; }
  [[nodiscard]] bool serves(const IpEndpoint& called) const {
    return local_.endpoint().port == called.port &&
           (local_.is_wildcard() || local_.endpoint().address == called.address);
  }

  Status open(SocketAddress local) {
    watch_.reset();
    id_.reset();
    auto created = channel_.create_id();
    if (!created) return forward_failure(created);
    rdma_cm_id* const id = (*created)->handle();
    int on = 1;
    if (local.family() == AF_INET6) {
      rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &on, sizeof on);
    }
    if (rdma_bind_addr(id, local.raw()) != 0 || rdma_listen(id, kCmBacklog) != 0) {
      const int error_number = errno;
      return system_failure(error_number, "cannot listen on " + local.endpoint().to_string());
    }
    id_ = std::move(*created);
    watch_.emplace(await_deafness()).start();
    return {};
  }

 private:
  Task<> await_deafness() {
    for (;;) {
      const CmEvent event = co_await id_->next_event();
      if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL || event.type == RDMA_CM_EVENT_ADDR_CHANGE) {
        timers_.start(deaf_, {});
      }
    }
  }

  // That fails if another listener has the port on some other address.
  void widen() {
    const IpAddress any = local_.family() == AF_INET ? IpAddress::from_ipv4({}) : IpAddress{};
    const SocketAddress everywhere{IpEndpoint{any, local_.endpoint().port}};
    widened_ = attempt([&] { return open(everywhere); }).has_value();
    if (!widened_) keep_trying();
  }

  CmChannel& channel_;
  Timers& timers_;
  SocketAddress local_;
  CmId::Ptr id_;
  std::optional<Task<>> watch_;
  bool widened_ = false;
  Timer retry_;
  Timer deaf_{[this] { widen(); }};
};

class CmTransport final : public Transport {
 public:
  explicit CmTransport(ConnectionManager& manager)
      : Transport{manager},
        channel_{manager.loop(), timers(), [this](CmId::Ptr id) { on_request(std::move(id)); }},
        resume_{[this] { answer_one(); }} {}

  Status open() { return channel_.open(); }

  void close_listeners() override {
    listeners_.clear();
    waiting_.clear();
  }

  [[nodiscard]] bool would_block() const override { return channel_.has_unanswered_connects(); }

  // A redial asks twice, since a listener that has gone deaf is absent for a moment.
  Task<> dial(Call& call, SocketAddress remote) override {
    try {
      co_await connect_through_cm(call, channel_, remote);
      co_return;
    } catch (const NobodyListens&) {
      call.set_step("waiting for the peer to listen again");
    }
    co_await call.pause(kListenersAbsence);
    co_await connect_through_cm(call, channel_, remote);
  }

  void abandon() override { channel_.abandon(); }

 private:
  Timers& timers() { return manager().engine().runtime().timers; }

  Status add_listener(const SocketAddress& local, Absence absence) override {
    CmListener& listener = listeners_.emplace_back(channel_, timers(), local);
    if (absence == Absence::awaited) {
      listener.keep_trying();
      return {};
    }
    Status opened = listener.open(local);
    if (!opened) listeners_.pop_back();
    return opened;
  }

  [[nodiscard]] bool is_wanted(const CmId& request) const {
    if (std::ranges::none_of(listeners_, &CmListener::is_widened)) return true;
    const IpEndpoint called = request.near_end();
    return std::ranges::any_of(listeners_, [&](const auto& each) { return each.serves(called); });
  }

  void on_request(CmId::Ptr id) {
    if (waiting_.size() < kCmBacklog && is_wanted(*id)) waiting_.push_back(std::move(id));
    timers().start(resume_, {});
  }

  // One for each round of the loop, and the newest first. Redials give up soon, so in a storm of
  // them the oldest would always be answered too late, and none would get through.
  void answer_one() {
    const auto withdrawn = [](const CmId::Ptr& id) { return id->unread_events() > 1; };
    while (!waiting_.empty() && withdrawn(waiting_.front())) waiting_.pop_front();
    while (!waiting_.empty() && withdrawn(waiting_.back())) waiting_.pop_back();
    if (waiting_.empty()) return;
    const bool has_room = manager().has_room_for_handshake();
    timers().start(resume_, std::chrono::milliseconds{has_room ? 0 : 50});
    if (!has_room) return;
    CmId::Ptr id = std::move(waiting_.back());
    waiting_.pop_back();
    manager().take_call(id->far_end(), [&](Call& call) {
      return accept_through_cm(call, std::move(id), challenges_);
    });
  }

  CmChannel channel_;
  OpenChallenges challenges_;
  std::list<CmListener> listeners_;
  std::list<CmId::Ptr> waiting_;
  Timer resume_;
};

}  // namespace

Result<std::unique_ptr<Transport>> make_cm_transport(ConnectionManager& manager) {
  auto transport = std::make_unique<CmTransport>(manager);
  if (Status opened = transport->open(); !opened) return forward_failure(opened);
  return transport;
}

}  // namespace sluice::connect
