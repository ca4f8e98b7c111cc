#include "soft/qp.hpp"

#include <algorithm>

#include "soft/host.hpp"
#include "soft/transitions.hpp"

namespace sluice::soft {
namespace {

// How many receives one QP of a stopped process can draw from a shared queue.
constexpr std::uint32_t kMaxSharedArrivals = 512;

}  // namespace

Qp::Qp(Pd& domain, ibv_qp_init_attr& init)
    : ibv_qp{},
      Resource(domain.owner()),
      uses_{Use(&domain), Use(static_cast<Cq*>(init.send_cq)), Use(static_cast<Cq*>(init.recv_cq)),
            Use(static_cast<Srq*>(init.srq))},
      sends_(*this, init.cap, init.sq_sig_all != 0),
      init_(init) {
  require(init.qp_type == IBV_QPT_RC, EOPNOTSUPP);
  context = domain.context;
  const auto is_ours = [&](const auto* other) { return other && other->context == context; };
  require(is_ours(init.send_cq) && is_ours(init.recv_cq));
  require(init.srq == nullptr || is_ours(init.srq));
  if (init.srq == nullptr) {
    own_receives_ =
        std::make_unique<ReceiveQueue>(domain, init.cap.max_recv_wr, init.cap.max_recv_sge);
  }
  qp_context = init.qp_context;
  pd = &domain;
  send_cq = init.send_cq;
  recv_cq = init.recv_cq;
  srq = init.srq;
  handle = serial();
  qp_type = IBV_QPT_RC;
  qp_num = host().enrol(*this);
}

Qp::~Qp() {
  reset();
  host().strike_off(*this);
}

ReceiveQueue& Qp::receives() {
  return own_receives_ ? *own_receives_ : static_cast<Srq*>(srq)->queue();
}

std::uint32_t Qp::remote_rights(const ibv_qp_attr& attr) const {
  const bool serves_reads = profile().transport != Transport::iwarp || attr.max_dest_rd_atomic > 0;
  return attr.qp_access_flags & ~(serves_reads ? 0 : std::uint32_t{IBV_ACCESS_REMOTE_READ});
}

void Qp::modify(const ibv_qp_attr& attr, int mask) {
  collect();
  const ibv_qp_attr next = merge(owner().adapter(), attr_, attr, mask);
  // iWARP's manager supplies the path, so its QPs move with hardly any attributes.
  const bool managed = profile().transport == Transport::iwarp && (mask & IBV_QP_AV) == 0 &&
                       phase() <= IBV_QPS_RTR && inbox_ == nullptr && next.qp_state <= IBV_QPS_RTR;
  const bool unchanged = profile().transport == Transport::iwarp && (mask & ~IBV_QP_PORT) == 0;
  if (!managed && !unchanged) check_transition(phase(), next.qp_state, mask);
  if ((mask & IBV_QP_AV) != 0) {
    require(!host().faults().rtr_failures.strikes(), ETIMEDOUT);
    open_inbox(next);
  }
  if ((mask & IBV_QP_SQ_PSN) != 0) sends_.start_at(next.sq_psn);
  apply(next);
  state = phase();
}

void Qp::connect_stream(const ibv_qp_attr& attr, int mask, bool accepting) {
  require(inbox_ == nullptr && phase() <= IBV_QPS_RTR);
  const ibv_qp_attr next = merge(owner().adapter(), attr_, attr, mask);
  open_inbox(next);
  sends_.start_at(next.sq_psn);
  must_hear_first_ = accepting;
  apply(next);
}

void Qp::apply(const ibv_qp_attr& attr) {
  if (attr.qp_state == IBV_QPS_RESET) return reset();
  if (attr.qp_state == IBV_QPS_ERR) return enter_error();
  attr_ = attr;
  if (inbox_ != nullptr) {
    inbox_->access = remote_rights(attr);
    inbox_->rnr_timer = attr.min_rnr_timer;
  }
  if (phase() == IBV_QPS_RTS && !must_hear_first_) sends_.release();
  host().schedule(*this);
}

void Qp::query(ibv_qp_attr& attr, ibv_qp_init_attr& init) {
  collect();
  init = init_;
  attr = attr_;
  attr.cap = init_.cap;
  state = attr.cur_qp_state = phase();
}

void Qp::open_inbox(const ibv_qp_attr& attr) {
  const Device& device = owner().adapter();
  const Address source = device.source_of(attr.ah_attr).value_or(Address{});
  const Address destination = device.destination_of(attr.ah_attr, source);
  const std::uint32_t port = attr.ah_attr.port_num;
  const std::uint32_t capacity =
      std::clamp(receives().depth(), 1U, own_receives_ ? profile().max_qp_wr : kMaxSharedArrivals);
  inbox_block_ =
      std::make_unique<Block>(host().fabric(), sizeof(Inbox) + capacity * sizeof(Arrival));
  path_ = {.local = source,
           .remote = destination,
           .local_port = device.port_id(port),
           .remote_port = host().fabric().locate(destination),
           .fabric = device.settings().fabric_of(port),
           .local_qp = qp_num,
           .remote_qp = attr.dest_qp_num,
           .mtu_bytes = bytes_in(attr.path_mtu),
           .port_mtu_bytes = profile().mtu_bytes,
           .pkey = device.settings().pkeys.at(attr.pkey_index)};
  inbox_ = new (inbox_block_->data()) Inbox;
  inbox_->path = path_;
  inbox_->serial = serial();
  inbox_->pd = domain().serial();
  inbox_->capacity = capacity;
  inbox_->receives = receives().offset();
  inbox_->retries_rnr = profile().transport != Transport::iwarp;
  inbox_->names_length_errors = !profile().rxe_quirks;
  inbox_->access = remote_rights(attr);
  inbox_->rnr_timer = attr.min_rnr_timer;
  inbox_->expected_psn = attr.rq_psn;
  host().inbox_of(*this) = inbox_block_->offset();
  peer_ = host().fabric().find(path_);
}

void Qp::close_inbox() {
  if (inbox_ == nullptr) return;
  host().inbox_of(*this) = 0;
  inbox_->arrived |= Inbox::kClosed;
  if (!host().fabric().evict_from_qp(qp_index(qp_num))) {
    inbox_block_->never_reuse();
    receives().outlive_visitor();
  }
  collect_arrivals();
  inbox_ = nullptr;
  inbox_block_.reset();
  peer_.reset();
}

int Qp::post_send(ibv_send_wr* wr, ibv_send_wr** bad_wr) {
  const int code = sends_.post(wr, bad_wr);
  if (phase() == IBV_QPS_ERR) sends_.flush();
  if (phase() == IBV_QPS_RTS && !must_hear_first_) sends_.release();
  host().schedule(*this);
  // With an armed CQ the caller may be asleep already, and will not poll.
  if (static_cast<Cq*>(send_cq)->is_armed()) host().fabric().ring(true);
  return code;
}

int Qp::post_receive(ibv_recv_wr* wr, ibv_recv_wr** bad_wr) {
  const int refusal = phase() == IBV_QPS_ERR ? profile().codes.qp_in_error : 0;
  if (!own_receives_ || phase() == IBV_QPS_RESET || refusal != 0) {
    *bad_wr = wr;
    return refusal != 0 ? refusal : EINVAL;
  }
  const int code = own_receives_->post(wr, bad_wr);
  if (phase() == IBV_QPS_ERR && !profile().rxe_quirks) flush_own_receives();
  return code;
}

Time Qp::due() const {
  return doomed_ ? Time::zero() : std::min(sends_.transmit_due(), sends_.completion_due());
}

std::uint64_t Qp::step(Time now, std::uint64_t max_bytes, bool complete_first) {
  const bool may_transmit = sends_.transmit_due() <= now;
  if (doomed_) {
    fail();
  } else if (sends_.completion_due() <= now && (complete_first || !may_transmit)) {
    sends_.complete_next();
  } else if (may_transmit) {
    return sends_.transmit(max_bytes);
  }
  return 0;
}

bool Qp::port_is_usable() const {
  return host().is_up(path_.local_port) &&
         owner().adapter().source_of(attr_.ah_attr) == path_.local;
}

Reply Qp::send_packet(const Packet& packet) {
  constexpr Reply kLost{Reply::Kind::silence};
  if (inbox_ == nullptr || !port_is_usable()) return kLost;
  if (!host().fabric().carries(path_, packet.message.length)) return kLost;
  if (!peer_) peer_ = host().fabric().find(path_);
  if (!peer_) return kLost;
  const Reply reply = deliver(*peer_, packet);
  answered_ = answered_ || reply.kind == Reply::Kind::ack;
  // The peer's kernel outlives its process and its QP, and resets their TCP connection. A simulated
  // host dies whole.
  const bool gone = !peer_->alive() || (reply.no_such_connection && (answered_ || heard_));
  if (gone && profile().early_completion && host().fabric().runs_by_itself()) fail_soon();
  return reply;
}

void Qp::collect() {
  if (inbox_ == nullptr) return;
  if (!heard_ && inbox_->heard) {
    heard_ = true;
    if (phase() == IBV_QPS_RTR) raise(IBV_EVENT_COMM_EST);
    if (std::exchange(must_hear_first_, false)) apply(attr_);
  }
  collect_arrivals();
  if (!inbox_->is_open()) {
    raise(inbox_->closed_for);
    enter_error();
  }
}

void Qp::collect_arrivals() {
  const std::uint64_t first = inbox_->collected;
  const std::uint64_t end = inbox_->arrived & ~Inbox::kClosed;
  if (first == end) return;
  for (std::uint64_t number = first; number != end; ++number) {
    complete_receive(inbox_->arrival(number));
  }
  inbox_->collected = end;
  if (srq != nullptr) static_cast<Srq*>(srq)->check_limit();
}

void Qp::complete_receive(const Arrival& arrival) {
  auto& cq = static_cast<Cq&>(*recv_cq);
  const auto status = static_cast<ibv_wc_status>(arrival.status);
  ibv_wc wc = cq.blank(receives().finish(arrival.slot), status, qp_num);
  if (status == IBV_WC_SUCCESS) {
    const bool written = arrival.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
    wc.opcode = written ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV;
    wc.byte_len = arrival.length;
    wc.wc_flags = written || arrival.opcode == IBV_WR_SEND_WITH_IMM ? IBV_WC_WITH_IMM : 0;
    if (arrival.opcode == IBV_WR_SEND_WITH_INV) {
      wc.wc_flags = profile().rxe_quirks ? IBV_WC_GRH | IBV_WC_IP_CSUM_OK : IBV_WC_WITH_INV;
    }
    if (arrival.opcode != IBV_WR_SEND) wc.imm_data = arrival.immediate;
  }
  cq.push(wc, receives().held_slot(), arrival.solicited);
}

void Qp::flush_receive(std::uint32_t slot) {
  auto& cq = static_cast<Cq&>(*recv_cq);
  cq.push(cq.blank(receives().finish(slot), IBV_WC_WR_FLUSH_ERR, qp_num), receives().held_slot());
}

void Qp::flush_own_receives() {
  if (!own_receives_) return;
  while (const auto slot = own_receives_->take_unused(serial())) flush_receive(*slot);
}

void Qp::enter_error() {
  if (std::exchange(attr_.qp_state, IBV_QPS_ERR) == IBV_QPS_ERR) return;
  close_inbox();
  sends_.flush();
  if (const auto slot = receives().half_filled_by(serial())) flush_receive(*slot);
  flush_own_receives();
  if (srq != nullptr) raise(IBV_EVENT_QP_LAST_WQE_REACHED);
  doomed_ = false;
  host().schedule(*this);
}

void Qp::fail() {
  if (phase() != IBV_QPS_ERR) raise(IBV_EVENT_QP_FATAL);
  enter_error();
}

void Qp::fail_soon() {
  doomed_ = phase() != IBV_QPS_ERR;
  host().schedule(*this);
}

void Qp::stall() {
  sends_.stall();
  host().schedule(*this);
}

void Qp::reset() {
  const auto drop = [&](std::uint32_t slot) {
    receives().finish(slot);
    receives().held_slot().give_back();
  };
  close_inbox();
  if (const auto slot = receives().half_filled_by(serial())) drop(*slot);
  if (own_receives_) {
    while (const auto slot = own_receives_->take_unused(serial())) drop(*slot);
  }
  static_cast<Cq*>(send_cq)->forget(qp_num);
  static_cast<Cq*>(recv_cq)->forget(qp_num);
  sends_.clear();
  attr_ = {};
  heard_ = answered_ = must_hear_first_ = doomed_ = false;
  unlink();
}

void Qp::raise(ibv_event_type event) {
  if (!profile().rxe_quirks) owner().raise({.element = {.qp = this}, .event_type = event}, this);
}

bool Qp::has_bound_window() const {
  return owner().any<Window>(
      [&](const Window& window) { return window.is_bound() && window.key()->qp == serial(); });
}

bool Qp::can_touch(Range range) const {
  return sends_.can_touch(range) ||
         (own_receives_ && phase() != IBV_QPS_ERR && own_receives_->can_touch(range));
}

}  // namespace sluice::soft
