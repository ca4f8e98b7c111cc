#include "soft/send_queue.hpp"

#include <algorithm>
#include <cstring>

#include "soft/host.hpp"
#include "soft/provider.hpp"

namespace sluice::soft {
namespace {

using namespace std::chrono_literals;

constexpr std::uint8_t kForEver = 7;
constexpr Duration kBusyPause = 200us;
constexpr std::uint64_t kLargestPacedPacket = 16384;

Duration rnr_pause(std::uint8_t code) {
  if (code == 1) return 10us;
  const int steps = code == 0 ? 32 : code;
  return (steps % 2 == 0 ? 10us : 15us) * (1 << steps / 2);
}

ibv_wc_opcode completion_opcode(ibv_wr_opcode opcode) {
  switch (opcode) {
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      return IBV_WC_RDMA_WRITE;
    case IBV_WR_RDMA_READ:
      return IBV_WC_RDMA_READ;
    case IBV_WR_BIND_MW:
      return IBV_WC_BIND_MW;
    case IBV_WR_LOCAL_INV:
      return IBV_WC_LOCAL_INV;
    default:
      return IBV_WC_SEND;
  }
}

ibv_qp_cap grant(const Settings& settings, ibv_qp_cap& cap) {
  const Profile& profile = settings.profile;
  require(cap.max_send_wr <= profile.max_qp_wr && cap.max_send_sge <= profile.max_sge &&
          cap.max_inline_data <= profile.max_inline_bytes);
  require(cap.max_send_wr <= settings.send_queue, ENOMEM);
  const std::uint32_t depth =
      profile.rounds_depth_up ? std::bit_ceil(cap.max_send_wr) : std::max(cap.max_send_wr, 1U);
  cap.max_send_wr = static_cast<std::uint32_t>(std::min<std::uint64_t>(depth, settings.send_queue));
  return cap;
}

}  // namespace

SendQueue::SendQueue(Qp& qp, ibv_qp_cap& cap, bool signal_all)
    : qp_(qp),
      granted_(grant(qp.owner().settings(), cap)),
      pinned_(Pinned::send_ring(qp.owner(), granted_)),
      stream_(qp),
      signal_all_(signal_all),
      capacity_(static_cast<std::uint32_t>(
          std::min<std::uint64_t>(cap.max_send_wr, qp.owner().settings().true_send_queue))),
      stride_(std::max<std::size_t>(cap.max_send_sge, 2 + cap.max_inline_data / sizeof(ibv_sge))),
      requests_(std::make_unique_for_overwrite<Request[]>(capacity_)),
      storage_(std::make_unique_for_overwrite<ibv_sge[]>(capacity_ * stride_)) {}

int SendQueue::post(ibv_send_wr* wr, ibv_send_wr** bad_wr) {
  Counts& totals = qp_.host().totals();
  const std::uint64_t before = posted_;
  int code = 0;
  if (wr != nullptr && crashes_provider(qp_.profile(), *wr)) {
    complain("refusing a chain with a null sg_list, which the real provider would dereference");
    code = EINVAL;
  }
  for (; wr != nullptr; wr = wr->next) {
    if (code == 0) code = refusal_of(*wr);
    if (code != 0) {
      *bad_wr = wr;
      ++totals.refusals;
      if (qp_.phase() == IBV_QPS_ERR) ++totals.refusals_in_error;
      break;
    }
    enqueue(*wr);
  }
  totals.posts += posted_ - before;
  if (posted_ != before) ++totals.doorbells;
  return code;
}

int SendQueue::refusal_of(const ibv_send_wr& wr) {
  const Settings& settings = qp_.owner().settings();
  const PostCodes& codes = settings.profile.codes;
  if (qp_.phase() < IBV_QPS_RTS) return codes.bad_opcode;
  if (qp_.phase() == IBV_QPS_ERR && codes.qp_in_error != 0) return codes.qp_in_error;
  if (taken_ == capacity_) return codes.full;
  if (const auto field = settings.strict_fields ? stray_field(wr) : std::nullopt) {
    complain("refusing a WR with opcode " + std::to_string(wr.opcode) + ": its " +
             std::string(*field) + " is unused and not zero (strict_fields)");
    return EINVAL;
  }
  const auto given = sges_of(settings.profile, wr);
  if (given.size() > std::min<std::uint64_t>(granted_.max_send_sge, settings.true_sge)) {
    return codes.too_many_sges;
  }
  if (support_for_opcode(settings.profile, wr) == Support::refused) return codes.bad_opcode;
  if ((is_inline(wr) && total_length(given) > granted_.max_inline_data) ||
      support_for_inline(settings, wr) == Support::refused) {
    return codes.inline_too_long;
  }
  return settings.refuse_every != 0 && ++attempts_ % settings.refuse_every == 0 ? codes.full : 0;
}

void SendQueue::enqueue(const ibv_send_wr& wr) {
  const Settings& settings = qp_.owner().settings();
  const auto given = sges_of(settings.profile, wr);
  const bool fails = support_for_opcode(settings.profile, wr) == Support::fails ||
                     support_for_inline(settings, wr) == Support::fails ||
                     lacks_read_resources(wr.opcode);
  Request& work = request(posted_);
  work = {.wr_id = wr.wr_id,
          .message = {.opcode = wr.opcode,
                      .length = total_length(given),
                      .remote_address = wr.wr.rdma.remote_addr,
                      .rkey = wr.wr.rdma.rkey,
                      .immediate = wr.imm_data,
                      .solicited = (wr.send_flags & IBV_SEND_SOLICITED) != 0},
          .bind = {},
          .sge_count = static_cast<std::uint32_t>(given.size()),
          .signalled = signal_all_ || (wr.send_flags & IBV_SEND_SIGNALED) != 0,
          .is_inline = is_inline(wr),
          .status = fails ? IBV_WC_LOC_QP_OP_ERR : IBV_WC_SUCCESS,
          .due = qp_.host().fabric().arrival_time().count()};
  if (wr.opcode == IBV_WR_BIND_MW) {
    const ibv_mw_bind_info& info = wr.bind_mw.bind_info;
    work.bind = {key_index(wr.bind_mw.mw->rkey), wr.bind_mw.rkey, info.mr->lkey,
                 info.mw_access_flags,           info.addr,       info.length};
  }

  ibv_sge* const kept = storage(posted_);
  if (work.is_inline) {
    auto* bytes = reinterpret_cast<std::byte*>(kept + 1);
    *kept = {address_of(bytes), static_cast<std::uint32_t>(work.message.length), 0};
    work.sge_count = 1;
    for (const ibv_sge& sge : given) {
      bytes = std::copy_n(pointer_to<std::byte>(sge.addr), sge.length, bytes);
    }
  } else {
    std::ranges::copy(given, kept);
  }
  ++posted_;
  ++taken_;
}

// InfiniBand's adapters round a limit of no reads up to one. iWARP's have no queue for them.
bool SendQueue::lacks_read_resources(ibv_wr_opcode opcode) const {
  return opcode == IBV_WR_RDMA_READ && qp_.profile().transport == Transport::iwarp &&
         qp_.attributes().max_rd_atomic == 0;
}

bool SendQueue::completes_early(const Request& work) const {
  return qp_.profile().early_completion && work.message.opcode != IBV_WR_RDMA_READ;
}

Time SendQueue::next_wr_due() const {
  if (sent_ >= startable_ || out_of_retries_) return kNever;
  const Request& work = request(sent_);
  if (completes_early(work) ? stream_.is_full() : !stream_.is_empty()) return kNever;
  return std::max({transmit_after_, port_free_at_, Time(work.due)});
}

Time SendQueue::transmit_due() const {
  return stalled_ ? kNever : std::min(next_wr_due(), stream_.retry_due());
}

Time SendQueue::completion_due() const {
  if (stalled_ || (completed_ == sent_ && !out_of_retries_)) return kNever;
  return out_of_retries_ ? complete_after_
                         : std::max(complete_after_, Time(request(completed_).due));
}

bool SendQueue::owns_memory(std::uint64_t number) const {
  const Request& work = request(number);
  const Fabric& fabric = qp_.host().fabric();
  const std::uint32_t access = work.message.opcode == IBV_WR_RDMA_READ ? IBV_ACCESS_LOCAL_WRITE : 0;
  return work.is_inline ||
         permits_local(fabric.board(), fabric.base(), sges(number), qp_.domain().serial(), access);
}

std::uint64_t SendQueue::transmit(std::uint64_t max_bytes) {
  if (stream_.retry_due() < next_wr_due()) return stream_.retry();
  const Request& work = request(sent_);
  if (work.status != IBV_WC_SUCCESS) {
    end_transmission(work.status);
  } else if (is_local(work.message.opcode)) {
    end_transmission(run_locally(work));
  } else if (work.message.length > qp_.profile().max_message_bytes) {
    end_transmission(IBV_WC_LOC_LEN_ERR);
  } else if (!owns_memory(sent_)) {
    end_transmission(IBV_WC_LOC_PROT_ERR);
  } else if (qp_.profile().rxe_quirks && !qp_.port_is_usable()) {
    end_transmission(IBV_WC_LOC_QP_OP_ERR);
  } else {
    if (rate() != 0) max_bytes = std::min(max_bytes, kLargestPacedPacket);
    const Range part{sent_bytes_, std::min(max_bytes, work.message.length - sent_bytes_)};
    const Pieces local(sges(sent_), part);
    const Packet packet{qp_.path(), work.message, psn_, part, local.span()};
    react(completes_early(work) ? stream_.send(packet) : qp_.send_packet(packet), part.length);
    occupy_port(part.length);
    return part.length;
  }
  return 0;
}

std::uint32_t SendQueue::rate() const {
  return qp_.owner().settings().rate_of((qp_.path().local_port % kMaxPorts) + 1);
}

// A packet arrives at once, and the next waits for as long as it would have taken.
void SendQueue::occupy_port(std::uint64_t bytes) {
  constexpr Duration kLatestStart = 2ms;  // So that a thread which wakes late costs no bandwidth.
  if (rate() == 0) return;
  Time& busy_until = qp_.host().busy_until(qp_.path().local_port);
  busy_until = std::max(busy_until, qp_.host().fabric().now() - kLatestStart) +
               Duration{bytes * 8000 / rate()};
  port_free_at_ = busy_until;
}

ibv_wc_status SendQueue::run_locally(const Request& work) {
  if (work.message.opcode == IBV_WR_BIND_MW) {
    return bind_window(work.bind, qp_.domain(), qp_.serial()) ? IBV_WC_SUCCESS : IBV_WC_MW_BIND_ERR;
  }
  Fabric& fabric = qp_.host().fabric();
  const std::uint32_t key = work.message.immediate;
  if (!invalidate(fabric.board(), fabric.base(), key, qp_.domain().serial())) {
    return IBV_WC_MW_BIND_ERR;
  }
  fabric.evict_from_memory(qp_.host().keys()[key_index(key)].range.load());
  return IBV_WC_SUCCESS;
}

void SendQueue::react(const Reply& reply, std::uint64_t bytes) {
  switch (reply.kind) {
    case Reply::Kind::ack:
      ++psn_;
      timeouts_ = rnr_naks_ = 0;
      transmit_after_ = {};
      sent_bytes_ += bytes;
      qp_.host().totals().bytes_moved += bytes;
      if (sent_bytes_ == request(sent_).message.length) on_arrived();
      break;
    case Reply::Kind::silence:
      if (completed_ == sent_) {
        on_silence();
      } else {
        transmit_after_ = completion_due();  // Acknowledgements on their way are not held up.
      }
      break;
    case Reply::Kind::busy:
      transmit_after_ = qp_.host().fabric().now() + kBusyPause;
      break;
    case Reply::Kind::not_ready:
      on_not_ready(reply.rnr_timer);
      break;
    case Reply::Kind::error:
      end_transmission(reply.status);
      break;
  }
}

void SendQueue::on_arrived() {
  if (request(sent_).message.opcode == IBV_WR_SEND &&
      qp_.host().faults().repeated_sends.strikes()) {
    sent_bytes_ = 0;
  } else {
    end_transmission(IBV_WC_SUCCESS);
  }
}

void SendQueue::on_silence() {
  const ibv_qp_attr& attr = qp_.attributes();
  ++qp_.host().totals().ack_timeouts;
  const Duration timeout = 4096ns * (Time::rep{1} << attr.timeout);
  transmit_after_ = complete_after_ =
      attr.timeout == 0 ? kNever : qp_.host().fabric().now() + timeout;
  const Time::rep retries =
      qp_.profile().early_completion ? Stream::kPatience / timeout : attr.retry_cnt;
  const bool endless = attr.retry_cnt == kForEver && qp_.profile().rxe_quirks;
  out_of_retries_ = !endless && ++timeouts_ > retries;
}

void SendQueue::on_not_ready(std::uint8_t timer) {
  const std::uint8_t allowed = qp_.attributes().rnr_retry;
  ++qp_.host().totals().rnr_events;
  timeouts_ = 0;
  if (allowed != kForEver && ++rnr_naks_ > allowed) {
    end_transmission(IBV_WC_RNR_RETRY_EXC_ERR);
  } else {
    transmit_after_ = qp_.host().fabric().now() + rnr_pause(timer);
  }
}

void SendQueue::end_transmission(ibv_wc_status status) {
  Request& work = request(sent_++);
  work.status = status;
  work.due = completes_early(work) ? 0 : qp_.host().fabric().arrival_time().count();
  sent_bytes_ = 0;
  if (status != IBV_WC_SUCCESS) transmit_after_ = kNever;
}

void SendQueue::complete_next() {
  const Request& work = request(completed_);
  ibv_wc_status status = out_of_retries_ ? IBV_WC_RETRY_EXC_ERR : work.status;
  if (status == IBV_WC_SUCCESS && !is_local(work.message.opcode)) {
    if (!completes_early(work) && !qp_.host().fabric().carries(qp_.path(), 0)) {
      const bool halted = transmit_after_ == kNever;
      on_silence();  // The data arrived, but the acknowledgement is lost.
      if (halted) transmit_after_ = kNever;
      return;
    }
    timeouts_ = 0;
    if (!owns_memory(completed_)) status = IBV_WC_LOC_PROT_ERR;
  }
  complete_after_ = {};
  retire(status);
  if (status != IBV_WC_SUCCESS) qp_.enter_error();
}

void SendQueue::retire(ibv_wc_status status) {
  const Request& work = request(completed_++);
  ++unreported_;
  if (work.signalled || status != IBV_WC_SUCCESS) {
    auto& cq = static_cast<Cq&>(*qp_.send_cq);
    ibv_wc wc = cq.blank(work.wr_id, status, qp_.qp_num);
    if (status == IBV_WC_SUCCESS) {
      wc.opcode = completion_opcode(work.message.opcode);
      wc.wc_flags = 0;
      if (wc.opcode == IBV_WC_RDMA_READ) {
        wc.byte_len = static_cast<std::uint32_t>(work.message.length);
      }
    }
    cq.push(wc, {&taken_, std::exchange(unreported_, 0)});
  } else if (qp_.profile().rxe_quirks) {
    taken_ -= std::exchange(unreported_, 0);
  }
}

void SendQueue::flush() {
  while (!is_empty()) retire(IBV_WC_WR_FLUSH_ERR);
  sent_ = startable_ = posted_;
  stream_.clear();
  out_of_retries_ = stalled_ = false;
}

void SendQueue::clear() {
  completed_ = sent_ = startable_ = posted_;
  sent_bytes_ = taken_ = unreported_ = timeouts_ = rnr_naks_ = 0;
  transmit_after_ = complete_after_ = {};
  stream_.clear();
  out_of_retries_ = stalled_ = false;
}

bool SendQueue::can_touch(Range range) const {
  for (std::uint64_t number = completed_; number != posted_; ++number) {
    const Request& work = request(number);
    const bool will_expose =
        number >= sent_ && range.overlaps({work.bind.address, work.bind.length});
    if (will_expose || overlaps(sges(number), range)) return true;
  }
  return false;
}

}  // namespace sluice::soft
