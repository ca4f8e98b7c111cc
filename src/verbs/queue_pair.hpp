// Making a reliable-connected queue pair, and taking it through its states.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "base/clock.hpp"
#include "verbs/device.hpp"
#include "wire/handshake.hpp"

namespace sluice::verbs {

struct SendLimits {
  std::uint32_t depth;
  std::uint32_t pieces;  // Scatter/gather entries in one work request.
  std::uint32_t inline_bytes;
};

// What a hardware adapter pins for a send queue, going by mlx5, whose entries are the largest.
std::size_t ring_bytes(const SendLimits& limits);

struct QueuePairRequest {
  ibv_cq* completions;
  ibv_srq* shared_receives;  // If null, the queue pair has a receive queue of its own.
  std::uint32_t receive_depth;
  SendLimits wanted;
  // Frees lockable memory, which the rings need, and returns whether there was any to free.
  std::function<bool()> make_room = [] { return false; };
};

struct CreatedQueuePair {
  QpHandle handle;
  SendLimits granted;  // Never more than was wanted.
};

// No attribute tells what a device will really create, so this asks for less until it does.
Result<CreatedQueuePair> create_queue_pair(const Device& device, const QueuePairRequest& request);

// One call of ibv_modify_qp.
struct Transition {
  ibv_qp_attr attributes{};
  int mask = 0;
};

Status apply(ibv_qp& queue_pair, Transition transition);

// The way to the other end, when it was agreed by hand.
struct Path {
  struct Route {
    std::uint8_t source_gid_index;
    wire::Gid destination;
  };

  std::uint8_t port = 0;
  std::uint16_t mtu_bytes = 0;
  std::uint16_t remote_lid = 0;
  std::optional<Route> route;
  std::uint8_t service_level = 0;
  std::uint8_t traffic_class = 0;
  std::uint32_t remote_queue_pair = 0;
  std::uint32_t send_psn = 0;
  std::uint32_t receive_psn = 0;
};

// Whether it is in its error state, or its device is past saying.
bool has_failed(ibv_qp& queue_pair);

Transition to_init(std::uint8_t port, std::uint16_t pkey_index);
Transition to_receiving(const Path& path);
Transition to_sending(const Path& path);
// For the error and reset states, which take no attributes.
Transition to_state(ibv_qp_state state);

// Puts Sluice's rights and timers into whichever of them a transition sets, rdma_cm's included:
// the adapter then retries for at least `retry_time`, and gives up soon after.
Transition with_policy(Transition transition, Duration retry_time);
std::uint8_t ack_timeout_code(Duration retry_time);

}  // namespace sluice::verbs
