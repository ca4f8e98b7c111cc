#include <cerrno>
#include <list>
#include <utility>

#include "connect/cm_handshake.hpp"
#include "connect/transports.hpp"

namespace sluice::connect {
namespace {

constexpr int kCmBacklog = 16384;

// One that is bound to a device's address dies with that device, and listens again when it is back.
class CmListener : Immovable {
 public:
  CmListener(CmChannel& channel, Timers& timers, SocketAddress local)
      : channel_{channel}, timers_{timers}, local_{local}, retry_{[this] {
          if (!open()) timers_.start(retry_, std::chrono::seconds{1});
        }} {}

  Status open() {
    watch_.reset();
    id_.reset();
    auto created = channel_.create_id();
    if (!created) return forward_failure(created);
    rdma_cm_id* const id = (*created)->handle();
    int on = 1;
    if (local_.family() == AF_INET6) {
      rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &on, sizeof on);
    }
    if (rdma_bind_addr(id, local_.raw()) != 0 || rdma_listen(id, kCmBacklog) != 0) {
      const int error_number = errno;
      return system_failure(error_number, "cannot listen on " + local_.endpoint().to_string());
    }
    id_ = std::move(*created);
    watch_.emplace(await_removal()).start();
    return {};
  }

 private:
  Task<> await_removal() {
    for (;;) {
      const CmEvent event = co_await id_->next_event();
      if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) timers_.start(retry_, {});
    }
  }

  CmChannel& channel_;
  Timers& timers_;
  SocketAddress local_;
  std::unique_ptr<CmId> id_;
  std::optional<Task<>> watch_;
  Timer retry_;
};

class CmTransport final : public Transport {
 public:
  explicit CmTransport(Switchboard& switchboard)
      : switchboard_{switchboard},
        channel_{switchboard.loop(), timers(),
                 [this](std::unique_ptr<CmId> id, CmEvent request) {
                   on_request(std::move(id), std::move(request));
                 }},
        resume_{[this] { answer_waiting(); }} {}

  Status open() { return channel_.open(); }

  Status listen(const SocketAddress& local) override {
    Status opened = listeners_.emplace_back(channel_, timers(), local).open();
    if (!opened) listeners_.pop_back();
    return opened;
  }

  Task<> dial(Call& call, SocketAddress remote) override {
    return connect_through_cm(call, must(channel_.create_id()), remote);
  }

  void abandon() override { channel_.abandon(); }

 private:
  struct Request {
    std::unique_ptr<CmId> id;
    CmEvent event;
  };

  Timers& timers() { return switchboard_.engine().basics().timers; }

  void on_request(std::unique_ptr<CmId> id, CmEvent event) {
    if (waiting_.size() < kCmBacklog) waiting_.push_back({std::move(id), std::move(event)});
    answer_waiting();
  }

  void answer_waiting() {
    for (; !waiting_.empty() && switchboard_.has_room_for_handshake(); waiting_.pop_front()) {
      Request& request = waiting_.front();
      const SocketAddress remote{*rdma_get_peer_addr(request.id->handle())};
      switchboard_.take_call(remote.endpoint(), [&](Call& call) {
        return accept_through_cm(call, std::move(request.id), std::move(request.event));
      });
    }
    if (!waiting_.empty()) timers().start(resume_, std::chrono::milliseconds{50});
  }

  Switchboard& switchboard_;
  CmChannel channel_;
  std::list<CmListener> listeners_;
  std::list<Request> waiting_;
  Timer resume_;
};

}  // namespace

Result<std::unique_ptr<Transport>> make_cm_transport(Switchboard& switchboard) {
  auto transport = std::make_unique<CmTransport>(switchboard);
  if (Status opened = transport->open(); !opened) return forward_failure(opened);
  return transport;
}

}  // namespace sluice::connect
