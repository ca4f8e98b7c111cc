#include "connect/cm_channel.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "connect/socket_address.hpp"
#include "verbs/providers.hpp"

namespace sluice::connect {
namespace {

bool is_soft_roce(ibv_context& device) {
  ibv_device_attr limits{};
  return ibv_query_device(&device, &limits) == 0 &&
         verbs::identify_provider(limits, ibv_get_device_name(device.device)).make ==
             verbs::Make::soft_roce;
}

}  // namespace

void CmId::Release::operator()(CmId* id) const noexcept { id->channel_.release(*id); }

CmEvent CmId::NextEvent::await_resume() {
  CmEvent event = id_.events_.front();
  id_.events_.erase(id_.events_.begin());
  return event;
}

CmId::CmId(CmChannel& channel) : channel_{channel} {}

CmId::~CmId() {
  link_.reset();
  if (id_ == nullptr || channel_.abandoned_) return;
  if (state_ == State::connected) rdma_disconnect(id_);
  rdma_destroy_id(id_);  // This rejects a request that was never accepted.
}

void CmId::adopt(rdma_cm_id* id) {
  id_ = id;
  id_->context = this;
}

IpEndpoint CmId::near_end() const { return SocketAddress{*rdma_get_local_addr(id_)}.endpoint(); }

IpEndpoint CmId::far_end() const { return SocketAddress{*rdma_get_peer_addr(id_)}.endpoint(); }

// The port's state and its GID both outlive by a moment what a send needs, so ask the interface.
bool CmId::must_keep_silent() const { return on_soft_roce_ && is_cut_off(near_end().address); }

CmId::WayOut CmId::way_out() const {
  ibv_port_attr port{};
  if (ibv_query_port(id_->verbs, id_->port_num, &port) != 0) return WayOut::open;
  if (must_keep_silent()) return WayOut::harmful;
  return port.state == IBV_PORT_ACTIVE ? WayOut::open : WayOut::down;
}

void CmId::claim(std::uint32_t queue_pair) {
  queue_pair_ = queue_pair;
  channel_.claimants_.push_back(*this);
}

// The claimant keeps it, so that no number has to be passed over twice.
std::unique_ptr<link::Link> CmId::unless_claimed(std::unique_ptr<link::Link> link) {
  const auto claimant =
      std::ranges::find(channel_.claimants_, link->queue_pair().number(), &CmId::queue_pair_);
  if (claimant == channel_.claimants_.end()) return link;
  claimant->stand_ins_.push_back(std::move(link));
  return nullptr;
}

void CmId::hold_until_answered(std::unique_ptr<link::Link> link) {
  link_ = std::move(link);
  if (!link_->adapter().device().is_iwarp()) return;
  state_ = State::about_to_ask;
  channel_.iwarp_connects_.push_back(*this);
}

Status CmId::connect(rdma_conn_param& parameters) {
  if (must_keep_silent()) return failure(Errc::network_down, "its port has no carrier");
  state_ = state_ == State::about_to_ask ? State::unanswered : State::unconnected;
  if (rdma_connect(id_, &parameters) == 0) return {};
  state_ = State::unknown_to_peer;
  return system_failure(errno, "rdma_connect");
}

void CmId::on_event(CmEvent event) {
  const bool gives_device =
      event.type == RDMA_CM_EVENT_ADDR_RESOLVED || event.type == RDMA_CM_EVENT_CONNECT_REQUEST;
  if (gives_device) on_soft_roce_ = is_soft_roce(*id_->verbs);

  const bool keeps_data = private_data_.empty();
  if (keeps_data) private_data_.assign(event.private_data.begin(), event.private_data.end());
  event.private_data = {private_data_.data(), keeps_data ? private_data_.size() : 0};

  if (state_ == State::unanswered && event.type != RDMA_CM_EVENT_ADDR_CHANGE) {
    state_ = event.type == RDMA_CM_EVENT_ESTABLISHED ? State::connected : State::unconnected;
  }
  const bool repeats = !events_.empty() && events_.back().type == event.type;
  if (!repeats && events_.size() < kMostEvents) events_.push_back(event);
  if (const auto waiter = std::exchange(waiter_, nullptr)) waiter.resume();
}

CmChannel::CmChannel(Loop& loop, Timers& timers, OnRequest on_request)
    : loop_{loop},
      timers_{timers},
      on_request_{std::move(on_request)},
      next_look_{[this] { destroy_released(); }} {}

CmChannel::~CmChannel() {
  watch_.reset();
  released_.clear_and_dispose(std::default_delete<CmId>{});
  if (channel_ != nullptr && !abandoned_) rdma_destroy_event_channel(channel_);
}

bool CmChannel::has_unanswered_connects() const {
  return std::ranges::any_of(iwarp_connects_, [](const CmId& id) {
    return id.state_ == CmId::State::about_to_ask || id.state_ == CmId::State::unanswered;
  });
}

// A disconnection waits for its port, since it could not reach the peer before. A rejection is not
// worth waiting for, unless it would do harm.
bool CmChannel::may_destroy(const CmId& id) const {
  using enum CmId::State;
  if (abandoned_ || id.state_ == unknown_to_peer || id.state_ == about_to_ask) return true;
  if (id.state_ == unanswered) return false;
  const CmId::WayOut way = id.way_out();
  return way == CmId::WayOut::open || (way == CmId::WayOut::down && id.state_ != connected);
}

void CmChannel::release(CmId& id) noexcept {
  id.claim_hook_.unlink();
  id.stand_ins_.clear();
  if (may_destroy(id)) {
    std::default_delete<CmId>{}(&id);
    return;
  }
  id.waiter_ = nullptr;
  if (id.state_ != CmId::State::unanswered) id.link_.reset();
  released_.push_back(id);
  if (!next_look_.running()) timers_.start(next_look_, std::chrono::milliseconds{250});
}

void CmChannel::destroy_released() {
  decltype(released_) waiting;
  waiting.swap(released_);
  while (!waiting.empty()) release(take_front(waiting));
}

Status CmChannel::open() {
  Status spare = check_spare_descriptors("cannot reach the connection manager");
  if (!spare) return spare;
  channel_ = rdma_create_event_channel();
  if (channel_ == nullptr) {
    return system_failure(errno, "cannot reach the connection manager (is rdma_ucm loaded?)");
  }
  watch_.emplace(loop_, channel_->fd, Interest::read, [this] { take_events(); }).start();
  return make_nonblocking(channel_->fd);
}

Result<CmId::Ptr> CmChannel::create_id() {
  CmId::Ptr owner{std::make_unique<CmId>(*this).release()};
  rdma_cm_id* id = nullptr;
  if (rdma_create_id(channel_, &id, nullptr, RDMA_PS_TCP) != 0) {
    return system_failure(errno, "rdma_create_id");
  }
  owner->adopt(id);
  return owner;
}

// Faster than requests are answered, so that the news of those withdrawn comes in time.
void CmChannel::take_events() {
  constexpr int kMostAtOnce = 16;
  for (int taken = 0; taken < kMostAtOnce && take_event();) ++taken;
}

bool CmChannel::take_event() {
  rdma_cm_event* original = nullptr;
  if (rdma_get_cm_event(channel_, &original) != 0) return false;
  rdma_cm_id* const id = original->id;
  const rdma_conn_param& theirs = original->param.conn;
  std::array<std::byte, UINT8_MAX> data{};
  const std::size_t length = theirs.private_data == nullptr ? 0 : theirs.private_data_len;
  std::copy_n(static_cast<const std::byte*>(theirs.private_data), length, data.begin());
  const CmEvent event{original->event,
                      original->status,
                      theirs.initiator_depth > 0 && theirs.responder_resources > 0,
                      {data.data(), length}};
  rdma_ack_cm_event(original);

  if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST) {
    take_request(id, event);
  } else {
    static_cast<CmId*>(id->context)->on_event(event);
  }
  return true;
}

void CmChannel::take_request(rdma_cm_id* id, const CmEvent& request) {
  std::unique_ptr<rdma_cm_id, int (*)(rdma_cm_id*)> unowned{id, rdma_destroy_id};
  CmId::Ptr owner{std::make_unique<CmId>(*this).release()};
  owner->adopt(unowned.release());
  owner->state_ = CmId::State::unconnected;
  owner->on_event(request);
  on_request_(std::move(owner));
}

void CmChannel::abandon() {
  watch_.reset();
  abandoned_ = true;
  close(channel_->fd);
}

}  // namespace sluice::connect
