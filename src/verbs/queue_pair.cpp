#include "verbs/queue_pair.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>

namespace sluice::verbs {
namespace {

constexpr std::uint8_t kRetries = 6;  // Soft-RoCE takes 7 to mean "for ever".
constexpr std::uint8_t kRetryUnreadyReceiverForEver = 7;
constexpr std::uint8_t kUnreadyPause640us = 12;
constexpr std::uint8_t kHopLimit = 64;

ibv_qp* try_create(const Device& device, const QueuePairRequest& request, SendLimits& limits) {
  ibv_qp_init_attr attributes{};
  attributes.send_cq = attributes.recv_cq = request.completions;
  attributes.srq = request.shared_receives;
  attributes.qp_type = IBV_QPT_RC;
  attributes.cap.max_send_wr = limits.depth;
  attributes.cap.max_send_sge = limits.pieces;
  attributes.cap.max_inline_data = limits.inline_bytes;
  if (request.shared_receives == nullptr) {
    attributes.cap.max_recv_wr = request.receive_depth;
    attributes.cap.max_recv_sge = 1;
  }
  errno = 0;
  ibv_qp* created = ibv_create_qp(device.protection_domain(), &attributes);
  if (created != nullptr) {
    limits = {std::min(limits.depth, attributes.cap.max_send_wr),
              std::min(limits.pieces, attributes.cap.max_send_sge),
              std::min(limits.inline_bytes, attributes.cap.max_inline_data)};
  }
  return created;
}

const char* describe_failed_move(ibv_qp_state state) {
  switch (state) {
    case IBV_QPS_INIT:
      return "cannot move a queue pair to INIT";
    case IBV_QPS_RTR:
      return "cannot move a queue pair to RTR (is the peer's GID or LID reachable from this port? "
             "iWARP needs rdma://)";
    case IBV_QPS_RTS:
      return "cannot move a queue pair to RTS";
    default:
      return "cannot move a queue pair to the error state";
  }
}

}  // namespace

std::size_t ring_bytes(const SendLimits& limits) {
  constexpr std::size_t kHeaderBytes = 192;
  const std::size_t payload =
      std::max<std::size_t>(limits.pieces * sizeof(ibv_sge), limits.inline_bytes);
  return std::max(std::bit_ceil((kHeaderBytes + payload) * limits.depth), 4 * kKiB);
}

Result<CreatedQueuePair> create_queue_pair(const Device& device, const QueuePairRequest& request) {
  // Intel's adapters allow 101 or 48.
  constexpr std::array kInlineSizes{256U, 128U, 96U, 64U, 48U, 0U};
  const ibv_device_attr& most = device.limits();
  const auto pieces = std::min(request.wanted.pieces, static_cast<std::uint32_t>(most.max_sge));
  int error_number = 0;
  // Depth matters most, so each depth is tried with less and less inline data.
  for (auto depth = std::min(request.wanted.depth, static_cast<std::uint32_t>(most.max_qp_wr));
       depth > 0; depth /= 2) {
    for (const std::uint32_t inline_bytes : kInlineSizes) {
      if (inline_bytes > request.wanted.inline_bytes) continue;
      // The size is for the link's life, so idle memory gives way before the ring does.
      do {
        SendLimits limits{depth, pieces, inline_bytes};
        if (ibv_qp* created = try_create(device, request, limits)) {
          return CreatedQueuePair{device.own<QpHandle>(created), limits};
        }
        error_number = errno;
      } while (error_number == ENOMEM && request.make_room());
    }
  }
  return system_failure(error_number, text("cannot create a queue pair on {}", device.name()));
}

Status apply(ibv_qp& queue_pair, Transition transition) {
  // There a probe is a zero-length read. No memory region is ever readable.
  if (queue_pair.context->device->transport_type == IBV_TRANSPORT_IWARP) {
    transition.attributes.qp_access_flags |= IBV_ACCESS_REMOTE_READ;
  }
  const int code = ibv_modify_qp(&queue_pair, &transition.attributes, transition.mask);
  if (code == 0) return {};
  return system_failure(code, describe_failed_move(transition.attributes.qp_state));
}

bool has_failed(ibv_qp& queue_pair) {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr unused{};
  const int code = ibv_query_qp(&queue_pair, &attributes, IBV_QP_STATE, &unused);
  return code == EIO || (code == 0 && attributes.qp_state == IBV_QPS_ERR);
}

Transition to_init(std::uint8_t port, std::uint16_t pkey_index) {
  Transition init{.mask = IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS};
  init.attributes.qp_state = IBV_QPS_INIT;
  init.attributes.port_num = port;
  init.attributes.pkey_index = pkey_index;
  return init;
}

Transition to_receiving(const Path& path) {
  Transition rtr{.mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                         IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER};
  rtr.attributes.qp_state = IBV_QPS_RTR;
  rtr.attributes.path_mtu = static_cast<ibv_mtu>(std::countr_zero(path.mtu_bytes / 128U));
  rtr.attributes.dest_qp_num = path.remote_queue_pair;
  rtr.attributes.rq_psn = path.receive_psn;
  rtr.attributes.max_dest_rd_atomic = 1;

  ibv_ah_attr& address = rtr.attributes.ah_attr;
  address.port_num = path.port;
  address.dlid = path.remote_lid;
  address.sl = path.service_level;
  if (path.route) {
    address.is_global = 1;
    address.grh.sgid_index = path.route->source_gid_index;
    address.grh.hop_limit = kHopLimit;
    address.grh.traffic_class = path.traffic_class;
    std::ranges::copy(path.route->destination.bytes, std::begin(address.grh.dgid.raw));
  }
  return rtr;
}

Transition to_sending(const Path& path) {
  Transition rts{.mask = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                         IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC};
  rts.attributes.qp_state = IBV_QPS_RTS;
  rts.attributes.sq_psn = path.send_psn;
  rts.attributes.max_rd_atomic = 1;
  return rts;
}

Transition to_state(ibv_qp_state state) {
  Transition bare{.mask = IBV_QP_STATE};
  bare.attributes.qp_state = state;
  return bare;
}

std::uint8_t ack_timeout_code(Duration retry_time) {
  constexpr std::chrono::nanoseconds kUnit{4096};
  std::uint8_t code = 1;
  while (kRetries * kUnit * (std::int64_t{1} << code) < retry_time) ++code;
  return code;
}

Transition with_policy(Transition transition, Duration retry_time) {
  ibv_qp_attr& attributes = transition.attributes;
  // Probes need remote write on the queue pair. Nothing is ever remotely readable.
  attributes.qp_access_flags = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
  attributes.min_rnr_timer = kUnreadyPause640us;
  attributes.rnr_retry = kRetryUnreadyReceiverForEver;
  attributes.retry_cnt = kRetries;
  attributes.timeout = ack_timeout_code(retry_time);
  return transition;
}

}  // namespace sluice::verbs
