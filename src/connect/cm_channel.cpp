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

CmId::~CmId() {
  if (channel_.abandoned()) return;
  if (connected_) rdma_disconnect(id_);
  rdma_destroy_id(id_);  // This rejects a request that was never accepted.
}

CmChannel::~CmChannel() {
  watch_.reset();
  if (channel_ != nullptr && !abandoned_) rdma_destroy_event_channel(channel_);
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
