#include "test/simulation/faults.hpp"

#include <algorithm>

namespace sluice::simulation {
namespace {

// A call that begins just after a fault may meet an adapter whose event has not been taken yet.
constexpr Duration kTimeToNotice = std::chrono::milliseconds{20};

}  // namespace

void Faults::begin(Coverage::Mark fault, const Node& node, Duration time) {
  world_.coverage.mark(fault);
  world_.trace("{} at {}, for {} us", kMarks.at(fault.index), node.name(),
               std::chrono::duration_cast<std::chrono::microseconds>(time).count());
}

void Faults::trouble(Node& node, Duration time) {
  node.troubled_until = std::max(node.troubled_until, world_.now() + time + kTimeToNotice);
}

void Faults::disrupt(Node& node, Duration time) {
  cluster_.on_outage(node, world_.now() + time);
  node.links_may_fail_until =
      std::max(node.links_may_fail_until, world_.now() + time + kTimeToNotice);
}

Plug Faults::any_plug(const Node& node) {
  return node.plugs().size() == 1 ? Plug{} : world_.random.among(node.plugs());
}

void Faults::restart_after(Node& node, Duration time) {
  cluster_.after(time, [this, &node] {
    if (node.alive()) return restart_after(node, std::chrono::milliseconds{50});  // Finalizing.
    world_.coverage.mark("fault: restart");
    node.restart();
  });
}

void Faults::kill(Node& node, Duration time) {
  begin("fault: process killed", node, time);
  node.kill();
  restart_after(node, time);
}

void Faults::silence(Node& node, Duration time) {
  begin("fault: host silent", node, time);
  node.kill(true);
  restart_after(node, time);
}

void Faults::finalize(Node& node, Duration time) {
  begin("fault: finalize", node, time);
  node.finalize();
  restart_after(node, time);
}

void Faults::stop(Node& node, Duration time) {
  begin("fault: process stopped", node, time);
  node.stop();
  cluster_.after(time, [&node] { node.resume(); });
}

void Faults::ignore_unexpected(Node& node, Duration time) {
  begin("fault: unexpected not taken", node, time);
  node.takes_unexpected = false;
  cluster_.after(time, [&node] { node.takes_unexpected = true; });
}

// Even a session that cannot resume must outlast half the timeout, unless it adds to another.
void Faults::cut_cable(Node& node, Duration time) {
  const Duration timeout = node.options().peer_timeout;
  // On iWARP it lasts until TCP sends again.
  const Duration felt = time + std::chrono::milliseconds{node.on_iwarp() ? 200 : 0};
  if (felt < timeout / 2 && world_.now() > cables_settled_) {
    begin("fault: short cable cut", node, time);
    cluster_.on_outage(node, world_.now() + felt);
    node.slowed_until = std::max(node.slowed_until, world_.now() + felt + timeout);
  } else {
    begin("fault: long cable cut", node, time);
    disrupt(node, felt);
  }
  cables_settled_ = std::max(cables_settled_, world_.now() + felt + timeout);
  node.cable_cut = true;
  world_.fabric.cut(node.host());
  cluster_.after(time, [this, &node] {
    node.cable_cut = false;
    world_.fabric.mend(node.host());
  });
}

void Faults::lose_packets(Node& node, Duration time) {
  begin("fault: packet loss", node, time);
  for (Node& each : cluster_.nodes()) disrupt(each, time);
  world_.fabric.set_loss(0.01);
  cluster_.after(time, [this] { world_.fabric.set_loss(0); });
}

void Faults::take_port_down(Node& node, Duration time) {
  begin("fault: port down", node, time);
  disrupt(node, time);
  const auto set = [this, &node, plug = any_plug(node)](bool up) {
    world_.fabric.set_port(node.host(), up, plug.device, plug.port);
  };
  set(false);
  cluster_.after(time, [set] { set(true); });
}

void Faults::lose_rail(Node& node, Plug plug, RailFault fault, Duration time) {
  begin("fault: one rail out", node, time);
  disrupt(node, {});
  cluster_.on_one_rail_out(node, world_.now() + time + kTimeToNotice);
  const auto set = [this, &node, plug, fault](bool well) {
    fault == RailFault::port_down
        ? world_.fabric.set_port(node.host(), well, plug.device, plug.port)
        : world_.fabric.set_cable(node.host(), well, plug.device, plug.port);
  };
  set(false);
  cluster_.after(time, [set] { set(true); });
}

void Faults::lose_any_rail(Node& node, Duration time) {
  if (node.plugs().size() == 1 || world_.now() <= rails_settled_) return;
  rails_settled_ = world_.now() + time + (2 * node.options().peer_timeout);
  lose_rail(node, any_plug(node), world_.random.of({RailFault::port_down, RailFault::cable_cut}),
            time);
}

void Faults::move_gid(Node& node, Duration /*time*/) {
  begin("fault: GID moved", node, {});
  disrupt(node, {});
  const Plug plug = any_plug(node);
  world_.fabric.move_gid(node.host(), plug.device, plug.port);
}

void Faults::fail_queue_pair(Node& node, Duration /*time*/) {
  const std::vector<std::uint32_t> numbers = world_.fabric.connected_qps(node.host());
  if (numbers.empty()) return;
  begin("fault: queue pair fatal", node, {});
  disrupt(node, {});
  world_.fabric.fail_qp(node.host(), world_.random.among(numbers));
}

void Faults::keep_failing_queue_pairs(Node& node, Duration time) {
  begin("fault: queue pairs keep failing", node, time);
  const std::uint64_t most = world_.random.of<std::uint64_t>({8, 30, 100});
  const auto due = std::make_shared<std::uint64_t>(0);
  const auto left = std::make_shared<int>(20);
  const Instant futile_from = world_.now() + node.options().peer_timeout;
  node.after_step = [this, &node, most, due, left, futile_from] {
    const std::uint64_t posts = node.adapter_counts().posts;
    if (posts < *due || --*left < 0) return;
    *due = posts + world_.random.up_to(most);
    // By now they may have let nothing through for as long as an outage that ends a session.
    if (*left < 12 && world_.now() >= futile_from) trouble(node, {});
    fail_queue_pair(node);
  };
  cluster_.after(time, [&node] { node.after_step = nullptr; });
}

void Faults::fail_completion_queues(Node& node, Duration /*time*/) {
  begin("fault: completion queue error", node, {});
  disrupt(node, {});
  world_.fabric.fail_cqs(node.host(), any_plug(node).device);
}

void Faults::fail_device(Node& node, Duration /*time*/) {
  begin("fault: device fatal", node, {});
  disrupt(node, {});
  world_.fabric.fail_device(node.host(), any_plug(node).device);
}

void Faults::remove_device(Node& node, Duration time) {
  begin("fault: device removed", node, time);
  disrupt(node, time);
  node.has_lost_a_device = true;
  const auto set = [this, &node, device = any_plug(node).device](bool present) {
    world_.fabric.set_device_present(node.host(), present, device);
  };
  set(false);
  cluster_.after(time, [set] { set(true); });
}

void Faults::fail_destroys(Node& node, Duration time) {
  begin("fault: destroys fail", node, time);
  trouble(node, time);
  node.destroys_have_failed = true;
  world_.fabric.fail_destroys(node.host(), true);
  cluster_.after(time, [this, &node] { world_.fabric.fail_destroys(node.host(), false); });
  cluster_.after(time + std::chrono::seconds{3}, [] {});  // The engine looks every two seconds.
}

void Faults::fail_binds(Node& node, Duration time) {
  begin("fault: binds fail", node, time);
  disrupt(node, time);
  world_.fabric.fail_binds(node.host(), true);
  cluster_.after(time, [this, &node] { world_.fabric.fail_binds(node.host(), false); });
}

void Faults::stall_queue_pairs(Node& node, Duration /*time*/) {
  if (world_.fabric.connected_qps(node.host()).empty()) return;
  begin("fault: adapter stops retrying", node, {});
  disrupt(node, {});
  world_.adapter_has_stalled = true;
  world_.fabric.stall(node.host());
}

void Faults::repeat_a_send(Node& node, Duration time) {
  const auto numbers_messages = [](const Node& each) {
    return each.wire_version() > 1 && !each.options().stock_dialect;
  };
  if (!std::ranges::all_of(cluster_.nodes(), numbers_messages)) return;
  begin("fault: send repeated", node, time);
  disrupt(node, time);
  // The copy takes a buffer for which no credit was given.
  node.may_meet_unready_receiver = true;
  world_.fabric.repeat_sends(node.host(), 1);
  cluster_.after(time, [this, &node] { world_.fabric.repeat_sends(node.host(), 0); });
}

// Every node takes the new key in the first half of the time, and drops the old in the second.
void Faults::rotate_keys(Node& first, Duration time) {
  if (world_.now() <= keys_settled_) return;
  begin("fault: keys rotated", first, time);
  keys_settled_ = world_.now() + time;
  const std::string both{key_, key_ == kFirstKey ? 'b' : kFirstKey};
  key_ = both.back();
  const auto within_half = [&] {
    return time / 2 * static_cast<int>(world_.random.below(100)) / 100;
  };
  for (Node& node : cluster_.nodes()) {
    if (node.options().key_file.keys.empty()) continue;
    cluster_.after(within_half(), [&node, both] { node.set_keys(both); });
    cluster_.after((time / 2) + within_half(), [&node, both] { node.set_keys(both.substr(1)); });
  }
}

// A queue pair fails too, or few handshakes would meet it.
void Faults::give_wrong_key(Node& node, Duration time) {
  if (world_.now() <= keys_settled_) return;
  begin("fault: wrong key", node, time);
  keys_settled_ = world_.now() + time;
  node.set_keys("x");
  fail_queue_pair(node);
  cluster_.after(time, [&node, right = std::string{key_}] { node.set_keys(right); });
}

void Faults::replay_handshakes(Node& node, Duration time) {
  begin("fault: handshakes replayed", node, time);
  node.replays_handshakes = true;
  fail_queue_pair(node);
  cluster_.after(time, [&node] { node.replays_handshakes = false; });
}

void Faults::exhaust_heap_at_random(Node& node, Duration time) {
  const std::uint64_t spared = world_.random.below(20);
  exhaust_heap(node, time, spared, world_.random.of<std::uint64_t>({1, 2, 7, 40}));
}

void Faults::exhaust_heap(Node& node, Duration time, std::uint64_t spared, std::uint64_t period) {
  begin("fault: heap exhausted", node, time);
  trouble(node, time);
  node.heap_faults.arm(spared, period);
  cluster_.after(time, [&node] { node.heap_faults.disarm(); });
}

}  // namespace sluice::simulation
