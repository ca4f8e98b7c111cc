#pragma once

#include "test/simulation/cluster.hpp"

namespace sluice::simulation {

// Faults that mend by themselves after a while. Each tells the model what it excuses.
class Faults : Immovable {
 public:
  static constexpr char kFirstKey = 'a';

  explicit Faults(Cluster& cluster) : cluster_{cluster}, world_{cluster.world()} {}

  void kill(Node& node, Duration time);
  void silence(Node& node, Duration time);
  void finalize(Node& node, Duration time);
  void stop(Node& node, Duration time);
  void ignore_unexpected(Node& node, Duration time);
  void cut_cable(Node& node, Duration time);
  void lose_packets(Node& node, Duration time);
  void take_port_down(Node& node, Duration time);
  // One port of several is down, or its cable drops everything. However long that lasts, it is no
  // outage for a call that has another way.
  enum class RailFault : std::uint8_t { port_down, cable_cut };
  void lose_rail(Node& node, Plug plug, RailFault fault, Duration time);
  void lose_any_rail(Node& node, Duration time);
  void move_gid(Node& node, Duration time = {});
  void fail_queue_pair(Node& node, Duration time = {});
  // One after every few WRs, twenty times or until `time` has passed.
  void keep_failing_queue_pairs(Node& node, Duration time);
  void fail_completion_queues(Node& node, Duration time = {});
  void fail_device(Node& node, Duration time = {});
  void remove_device(Node& node, Duration time);
  void fail_destroys(Node& node, Duration time);
  void fail_binds(Node& node, Duration time);
  void stall_queue_pairs(Node& node, Duration time = {});
  // Only between peers that number their messages. The others have to trust the adapter.
  void repeat_a_send(Node& node, Duration time);
  // These three are for nodes that have keys. A rotation is no fault, and excuses nothing.
  void rotate_keys(Node& first, Duration time);
  void give_wrong_key(Node& node, Duration time);
  void replay_handshakes(Node& node, Duration time);
  void exhaust_heap_at_random(Node& node, Duration time);
  // See HeapFaults::arm().
  void exhaust_heap(Node& node, Duration time, std::uint64_t spared, std::uint64_t period);

 private:
  void begin(Coverage::Mark fault, const Node& node, Duration time);
  // The first may end any call. The second ends links, and a call only if that cannot resume in
  // time.
  void trouble(Node& node, Duration time);
  void disrupt(Node& node, Duration time);
  Plug any_plug(const Node& node);
  void restart_after(Node& node, Duration time);

  Cluster& cluster_;
  World& world_;
  Instant cables_settled_;
  Instant rails_settled_;
  Instant keys_settled_;
  char key_ = kFirstKey;
};

}  // namespace sluice::simulation
