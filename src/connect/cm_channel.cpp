#include "connect/cm_channel.hpp"

#include <unistd.h>

#include <cerrno>
#include <utility>

namespace sluice::connect {

CmEvent CmId::NextEvent::await_resume() {
  CmEvent event = std::move(id_.events_.front());
  id_.events_.pop_front();
  return event;
}

CmId::CmId(CmChannel& channel, rdma_cm_id* id) : channel_{channel}, id_{id} { id->context = this; }

CmId::~CmId() { channel_.end({id_, connected_}); }

CmChannel::CmChannel(Loop& loop, Timers& timers, OnRequest on_request)
    : loop_{loop}, timers_{timers}, on_request_{std::move(on_request)}, port_check_{[this] {
        for (const Ended& ended : std::exchange(awaiting_port_, {})) end(ended);
      }} {}

CmChannel::~CmChannel() {
  watch_.reset();
  if (channel_ == nullptr || abandoned_) return;
  for (const Ended& ended : awaiting_port_) destroy(ended);
  rdma_destroy_event_channel(channel_);
}

void CmChannel::destroy(const Ended& ended) {
  if (ended.connected) rdma_disconnect(ended.id);
  rdma_destroy_id(ended.id);  // This rejects a request that was never accepted.
}

// A disconnection waits for its port. It could not reach the peer before, and on Soft-RoCE one send
// from a port that is down ends the device's connection management for good.
void CmChannel::end(const Ended& ended) {
  if (abandoned_) return;
  ibv_port_attr port{};
  if (!ended.connected || ibv_query_port(ended.id->verbs, ended.id->port_num, &port) != 0 ||
      port.state == IBV_PORT_ACTIVE) {
    destroy(ended);
    return;
  }
  ended.id->context = nullptr;
  awaiting_port_.push_back(ended);
  if (!port_check_.running()) timers_.start(port_check_, std::chrono::milliseconds{250});
}

Status CmChannel::open() {
  Status spare = check_spare_descriptors("cannot reach the connection manager");
  if (!spare) return spare;
  channel_ = rdma_create_event_channel();
  if (channel_ == nullptr) {
    return system_failure(errno, "cannot reach the connection manager (is rdma_ucm loaded?)");
  }
  watch_.emplace(loop_, channel_->fd, Interest::read, [this] { take_event(); }).start();
  return make_nonblocking(channel_->fd);
}

Result<std::unique_ptr<CmId>> CmChannel::create_id() {
  rdma_cm_id* id = nullptr;
  if (rdma_create_id(channel_, &id, nullptr, RDMA_PS_TCP) != 0) {
    return system_failure(errno, "rdma_create_id");
  }
  return std::make_unique<CmId>(*this, id);
}

void CmChannel::take_event() {
  rdma_cm_event* original = nullptr;
  if (rdma_get_cm_event(channel_, &original) != 0) return;
  rdma_cm_id* const id = original->id;
  CmEvent event{original->event, original->status, {}};
  if (const auto* data = static_cast<const std::byte*>(original->param.conn.private_data)) {
    event.private_data.assign(data, data + original->param.conn.private_data_len);
  }
  rdma_ack_cm_event(original);

  if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST) {
    on_request_(std::make_unique<CmId>(*this, id), std::move(event));
    return;
  }
  if (id->context == nullptr) return;  // It has ended.
  CmId& receiver = *static_cast<CmId*>(id->context);
  receiver.events_.push_back(std::move(event));
  if (const auto waiter = std::exchange(receiver.waiter_, nullptr)) waiter.resume();
}

void CmChannel::abandon() {
  watch_.reset();
  abandoned_ = true;
  close(channel_->fd);
}

}  // namespace sluice::connect
