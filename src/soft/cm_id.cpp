// An rdma_cm id's addresses and its handshake.
#include <poll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#include <cstring>

#include "soft/api.hpp"
#include "soft/cm.hpp"
#include "soft/local_socket.hpp"

namespace sluice::soft {
namespace {

constexpr int kNobodyListens = 8;
constexpr int kStaleConnection = 10;
constexpr int kRefusedByApplication = 28;
constexpr std::uint8_t kDefaultAckTimeout = 19;
constexpr std::uint32_t kFirstEphemeralPort = 32768;
constexpr std::uint32_t kEphemeralPorts = 28232;

std::string port_name(bool ipv6, std::uint16_t port) {
  return (ipv6 ? "cm6." : "cm4.") + std::to_string(port);
}

bool is_readable(const Descriptor& descriptor) {
  pollfd wanted{.fd = descriptor.get(), .events = POLLIN, .revents = 0};
  return poll(&wanted, 1, 0) == 1;
}

}  // namespace

CmId::CmId(CmChannel& events, std::uint64_t number) : rdma_cm_id{}, number_(number) {
  channel = &events;
  ps = RDMA_PS_TCP;
  qp_type = IBV_QPT_RC;
  ours_.ack_timeout = kDefaultAckTimeout;
}

CmId::~CmId() {
  if (is_iwarp()) stop_qp();
  stop_timer();
  events().unwatch(socket_);
  for (const Descriptor& port : ports_) events().unwatch(port);
}

void CmId::close_in_child() {
  socket_ = {};
  timer_ = {};
  ports_.clear();
}

bool CmId::is_iwarp() const {
  return verbs != nullptr && device().profile().transport == Transport::iwarp;
}

std::uint8_t CmId::data_limit(Message::Kind kind) const {
  if (is_iwarp()) return 255;
  if (kind == Message::Kind::request) return 56;
  return kind == Message::Kind::reply ? 196 : 148;
}

void CmId::set_option(int level, int name, const void* value, std::size_t length) {
  require(level == RDMA_OPTION_ID, ENOSYS);
  const bool takes_byte = name == RDMA_OPTION_ID_TOS || name == RDMA_OPTION_ID_ACK_TIMEOUT;
  require(takes_byte || name == RDMA_OPTION_ID_REUSEADDR || name == RDMA_OPTION_ID_AFONLY, ENOSYS);
  require(value != nullptr && length == (takes_byte ? 1 : sizeof(int)));
  if (name == RDMA_OPTION_ID_AFONLY) ipv6_only_ = *static_cast<const int*>(value) != 0;
  if (name == RDMA_OPTION_ID_ACK_TIMEOUT) {
    ours_.ack_timeout = std::min<std::uint8_t>(*static_cast<const std::uint8_t*>(value), 31);
  }
}

ibv_gid_entry CmId::source_gid() const { return device().gids(port_num).routable(local_.gid()); }

// An address that no active port has is the first active port's.
bool CmId::attach_to_device() {
  verbs = nullptr;
  for (Context* candidate : Manager::contexts()) {
    const Device& adapter = candidate->adapter();
    const std::scoped_lock lock(adapter.host());
    for (std::uint8_t port = 1; adapter.has_port(port); ++port) {
      if (adapter.host().is_up(adapter.port_id(port)) &&
          (verbs == nullptr || adapter.has_ip_address(port, local_.gid()))) {
        verbs = candidate;
        port_num = port;
      }
    }
  }
  return verbs != nullptr;
}

void CmId::claim_port(std::uint16_t port) {
  std::vector<Descriptor> claimed;
  claimed.push_back(claim_name(port_name(local_.is_ipv6(), port)));
  if (local_.is_ipv6() && local_.is_wildcard() && !ipv6_only_) {
    claimed.push_back(claim_name(port_name(false, port)));
  }
  ports_ = std::move(claimed);
  local_.port = port;
}

void CmId::publish_addresses() {
  local_.store(route.addr.src_storage);
  if (remote_.port != 0) remote_.store(route.addr.dst_storage);
}

void CmId::bind(Endpoint address) {
  require(state_ == State::idle);
  require(address.is_local(), EADDRNOTAVAIL);
  local_ = address;
  require(address.is_wildcard() || attach_to_device(), ENODEV);
  if (address.port != 0) claim_port(address.port);
  const auto seed = static_cast<std::uint32_t>(current_host().fabric().now().count());
  for (std::uint32_t tried = 0; local_.port == 0; ++tried) {
    const std::uint32_t port = kFirstEphemeralPort + (seed + tried) % kEphemeralPorts;
    const int code = errno_value([&] { claim_port(static_cast<std::uint16_t>(port)); });
    require(code == 0 || (code == EADDRINUSE && tried < kEphemeralPorts), code);
  }
  publish_addresses();
  state_ = State::bound;
}

void CmId::listen() {
  if (state_ == State::idle) bind({});
  require(state_ == State::bound);
  for (const Descriptor& port : ports_) {
    require(::listen(port.get(), SOMAXCONN) == 0);
    events().watch(port, *this);
  }
  state_ = State::listening;
}

void CmId::resolve_address(const sockaddr* source, Endpoint destination) {
  remote_ = destination.as_destination();
  if (state_ == State::idle && source != nullptr && source->sa_family != AF_UNSPEC) {
    bind(Endpoint(source));
  }
  require(state_ == State::idle || state_ == State::bound);
  if (!remote_.is_local()) return emit(RDMA_CM_EVENT_ADDR_ERROR, -EHOSTUNREACH);
  if (local_.is_wildcard()) {
    // An implied source port is only for show, so it need not cost a descriptor.
    const auto implied =
        static_cast<std::uint16_t>(kFirstEphemeralPort + number_ % kEphemeralPorts);
    const std::uint16_t port = local_.port != 0 ? local_.port : implied;
    local_ = remote_;
    local_.port = port;
  }
  if (!attach_to_device()) return emit(RDMA_CM_EVENT_ADDR_ERROR, -ENODEV);
  publish_addresses();
  state_ = State::address_resolved;
  emit(RDMA_CM_EVENT_ADDR_RESOLVED);
}

void CmId::resolve_route() {
  require(state_ == State::address_resolved);
  const std::scoped_lock lock(device().host());
  if (device().host().faults().route_failures.strikes()) {
    return emit(RDMA_CM_EVENT_ROUTE_ERROR, -ETIMEDOUT);
  }
  state_ = State::route_resolved;
  emit(RDMA_CM_EVENT_ROUTE_RESOLVED);
}

void CmId::describe_self(Message::Kind kind, const rdma_conn_param* param) {
  rdma_conn_param given{};
  given.retry_count = given.rnr_retry_count = 7;
  given.responder_resources = given.initiator_depth = RDMA_MAX_RESP_RES;
  if (param != nullptr) given = *param;
  for (std::uint8_t* reads : {&given.responder_resources, &given.initiator_depth}) {
    if (*reads == RDMA_MAX_RESP_RES) *reads = kMaxReads;
    require(*reads <= kMaxReads);
  }
  if (given.private_data == nullptr) given.private_data_len = 0;
  require(given.private_data_len <= data_limit(kind));
  if (qp != nullptr) given.qp_num = qp->qp_num;

  const std::scoped_lock lock(device().host());
  const ibv_port_attr port = device().port_attributes(port_num);
  ours_.kind = kind;
  ours_.source = local_;
  ours_.destination = remote_;
  ours_.transport = device().profile().transport;
  ours_.fabric = device().settings().fabric_of(port_num);
  ours_.lid = port.lid;
  ours_.gid = source_gid().gid;
  ours_.mtu = port.active_mtu;
  ours_.data = {};
  std::copy_n(static_cast<const std::uint8_t*>(given.private_data), given.private_data_len,
              ours_.data.begin());
  ours_.param = given;
  ours_.param.private_data = nullptr;
}

// A peer that has gone shows as the end of the file.
void CmId::send(const Message& message) const {
  ::send(socket_.get(), &message, sizeof message, MSG_NOSIGNAL);
}

void CmId::emit(rdma_cm_event_type type, int status, const Message* message) {
  auto result = std::make_unique<CmEvent>();
  result->id = this;
  result->listen_id = listener_;
  result->charged_to = listener_ != nullptr ? listener_ : this;
  result->event = type;
  result->status = status;
  if (message != nullptr) {
    rdma_conn_param& param = result->param.conn;
    param = message->param;
    std::swap(param.responder_resources, param.initiator_depth);
    if (!is_iwarp()) param.private_data_len = data_limit(message->kind);
    if (param.private_data_len > 0) param.private_data = result->data.data();
    result->data = message->data;
  }
  events().push(std::move(result));
}

void CmId::close_with(rdma_cm_event_type type, int status, const Message* message) {
  stop_timer();
  events().unwatch(socket_);
  state_ = State::closed;
  emit(type, status, message);
}

void CmId::connect(const rdma_conn_param* param) {
  require(state_ == State::route_resolved);
  describe_self(Message::Kind::request, param);
  ours_.psn = static_cast<std::uint32_t>(current_host().fabric().now().count());
  const int code = errno_value([&] {
    socket_ = call_name(port_name(remote_.is_ipv6(), remote_.port));
    process_behind(socket_);
  });
  if (code == EAGAIN) return close_with(RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
  if (code == ECONNREFUSED) {
    return close_with(RDMA_CM_EVENT_REJECTED, is_iwarp() ? -ECONNREFUSED : kNobodyListens);
  }
  require(code == 0, code);
  if (is_iwarp()) start_timer();
  events().watch(socket_, *this);
  send(ours_);
  state_ = State::connecting;
}

void CmId::start_timer() {
  const auto time = device().settings().handshake_timer.count();
  const itimerspec once{.it_interval = {}, .it_value = {time / 1000, time % 1000 * 1'000'000}};
  timer_ = Descriptor(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
  timerfd_settime(timer_.get(), 0, &once, nullptr);
  events().watch(timer_, *this);
}

void CmId::stop_timer() {
  events().unwatch(timer_);
  timer_ = {};
}

bool CmId::is_unanswered() const { return timer_ && !is_readable(timer_) && !is_readable(socket_); }

void CmId::accept(const rdma_conn_param* param) {
  require(state_ == State::requested);
  describe_self(Message::Kind::reply, param);
  start_qp(true);
  send(ours_);
  was_connected_ = true;
  state_ = State::accepted;
  if (is_iwarp()) notify();
}

void CmId::reject(const void* data, std::uint8_t length) {
  require(state_ == State::requested || state_ == State::responded);
  rdma_conn_param param{};
  param.private_data = data;
  param.private_data_len = length;
  describe_self(Message::Kind::reject, &param);
  ours_.reason = kRefusedByApplication;
  send(ours_);
  events().unwatch(socket_);
  state_ = State::closed;
}

void CmId::establish() {
  require(state_ == State::responded);
  send({.kind = Message::Kind::ready});
  was_connected_ = true;
  state_ = State::established;
}

void CmId::notify() {
  require(state_ == State::accepted, state_ == State::established ? EISCONN : EINVAL);
  state_ = State::established;
  emit(RDMA_CM_EVENT_ESTABLISHED);
}

void CmId::disconnect() {
  stop_qp();
  require(was_connected_);
  shutdown(socket_.get(), SHUT_WR);
}

void CmId::on_readable() {
  if (state_ == State::listening) return admit_callers();
  if (timer_ && is_readable(timer_) && !is_readable(socket_)) {
    shutdown(socket_.get(), SHUT_WR);
    return close_with(RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
  }
  Message message;
  const ssize_t length = recv(socket_.get(), &message, sizeof message, 0);
  // A reset is reported ahead of the messages that came before it.
  if (length < 0 && (errno == EAGAIN || errno == EINTR || errno == ECONNRESET)) return;
  if (length != sizeof message) return on_end_of_file();
  switch (message.kind) {
    case Message::Kind::request:
      return on_request(message);
    case Message::Kind::reply:
      return on_reply(message);
    case Message::Kind::ready:
      if (state_ == State::accepted) notify();
      return;
    case Message::Kind::reject:
      return close_with(RDMA_CM_EVENT_REJECTED, is_iwarp() ? -ECONNREFUSED : message.reason,
                        &message);
    case Message::Kind::unreachable:
      return close_with(RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
  }
}

void CmId::admit_callers() {
  for (const Descriptor& port : ports_) {
    const int fd = accept4(port.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0 && errno == EAGAIN) continue;
    Descriptor connection(fd);
    if (errno_value([&] { process_behind(connection); }) != 0) continue;
    CmId& caller = events().create_id();
    caller.listener_ = this;
    caller.state_ = State::awaiting_request;
    caller.socket_ = std::move(connection);
    events().watch(caller.socket_, caller);
  }
}

void CmId::on_request(const Message& request) {
  if (state_ != State::awaiting_request) return;
  local_ = request.destination;
  remote_ = request.source;
  const bool meant_for_us = listener_->local_.is_wildcard() || listener_->local_.same_host(local_);
  const bool attached = attach_to_device();  // With no port up, nothing could send a refusal.
  if (attached &&
      (!meant_for_us || listener_->deaf_ || device().profile().transport != request.transport)) {
    send({.kind = Message::Kind::reject, .reason = kNobodyListens});
    return events().destroy(*this);
  }
  if (!attached || device().settings().fabric_of(port_num) != request.fabric) {
    send({.kind = Message::Kind::unreachable});
    return events().destroy(*this);
  }
  if (!is_iwarp() && ends_stale_connection(request)) {
    send({.kind = Message::Kind::reject, .reason = kStaleConnection});
    return events().destroy(*this);
  }
  context = listener_->context;
  theirs_ = request;
  ours_.psn = ~request.psn;
  ours_.ack_timeout = request.ack_timeout;
  publish_addresses();
  state_ = State::requested;
  emit(RDMA_CM_EVENT_CONNECT_REQUEST, 0, &request);
  listener_ = nullptr;
}

// The kernel takes a second request or reply from one QP to mean that the first connection is dead.
bool CmId::ends_stale_connection(const Message& message) {
  bool found = false;
  events().each_id([&](CmId& other) {
    if (other.state_ != State::established || !other.theirs_->is_from_qp_of(message)) return;
    found = true;
    shutdown(other.socket_.get(), SHUT_WR);
    other.close_with(RDMA_CM_EVENT_DISCONNECTED, 0);
  });
  return found;
}

void CmId::on_reply(const Message& reply) {
  stop_timer();
  if (!is_iwarp() && ends_stale_connection(reply)) {
    send({.kind = Message::Kind::reject, .reason = kStaleConnection});
    return close_with(RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
  }
  theirs_ = reply;
  state_ = State::responded;
  if (qp == nullptr && !is_iwarp()) return emit(RDMA_CM_EVENT_CONNECT_RESPONSE, 0, &reply);
  if (const int code = errno_value([&] { start_qp(false); }); code != 0) {
    shutdown(socket_.get(), SHUT_WR);
    return close_with(RDMA_CM_EVENT_CONNECT_ERROR, -code);
  }
  establish();
  emit(RDMA_CM_EVENT_ESTABLISHED, 0, &reply);
}

void CmId::on_end_of_file() {
  if (state_ == State::awaiting_request) return events().destroy(*this);
  if (state_ != State::established) {
    return close_with(RDMA_CM_EVENT_REJECTED, is_iwarp() ? -ECONNRESET : kRefusedByApplication);
  }
  if (is_iwarp()) disconnect();  // TCP answers by itself.
  close_with(RDMA_CM_EVENT_DISCONNECTED, 0);
}

void CmId::on_address_changed(std::uint32_t device_index, std::uint32_t port) {
  if (verbs == nullptr || device().index() != device_index || port_num != port ||
      state_ == State::closed)
    return;
  deaf_ = true;
  emit(RDMA_CM_EVENT_ADDR_CHANGE);
}

void CmId::on_neighbour_lost() {
  if (state_ == State::established && ours_.kind == Message::Kind::request) {
    emit(RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
  }
}

void CmId::on_device_removed(std::uint32_t device_index) {
  if (verbs == nullptr || device().index() != device_index || state_ == State::closed) return;
  if (state_ == State::listening) {
    for (const Descriptor& port : ports_) events().unwatch(port);
  }
  close_with(RDMA_CM_EVENT_DEVICE_REMOVAL, 0);
}

}  // namespace sluice::soft
