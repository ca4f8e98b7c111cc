#include "test/simulation/scenario.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include "test/simulation/faults.hpp"
#include "test/simulation/violation.hpp"
#include "test/simulation/workload.hpp"

namespace sluice::simulation {
namespace {

using namespace std::chrono_literals;

constexpr auto kNodeFaults = std::to_array<void (Faults::*)(Node&, Duration)>({
    &Faults::kill,
    &Faults::silence,
    &Faults::finalize,
    &Faults::stop,
    &Faults::ignore_unexpected,
    &Faults::cut_cable,
    &Faults::lose_packets,
    &Faults::take_port_down,
    &Faults::move_gid,
    &Faults::fail_queue_pair,
    &Faults::keep_failing_queue_pairs,
    &Faults::fail_completion_queues,
    &Faults::fail_device,
    &Faults::remove_device,
    &Faults::fail_destroys,
    &Faults::fail_binds,
    &Faults::stall_queue_pairs,
    &Faults::repeat_a_send,
});

class Scenario : Immovable {
 public:
  Scenario(Cluster& cluster, const Plan& plan)
      : cluster_{cluster}, random_{cluster.world().random}, plan_{plan} {}

  void run() {
    offer_traffic();
    if (!plan_.calm) offer_faults();
    for (std::size_t done = 0; done < plan_.actions; ++done) random_.among(actions_)();
    if (!plan_.calm) mend_all();

    workload_.post_the_rest();
    if (!plan_.calm) drain();
    workload_.await_all_reports();
    if (!plan_.calm) let_timeouts_pass();
    workload_.try_every_route();
    cluster_.settle();
    cluster_.ledger().check_order();
    if (plan_.calm) check_all_delivered();
    leave();
  }

 private:
  void offer(std::size_t weight, const std::function<void()>& action) {
    actions_.insert(actions_.end(), weight, action);
  }

  Duration draw_time(Duration most) {
    return std::chrono::microseconds{random_.up_to(static_cast<std::uint64_t>(most / 1us))};
  }

  void offer_traffic() {
    offer(16, [this] { workload_.intend_message(); });
    offer(8 + random_.below(16), [this] { workload_.post_some(); });
    offer(random_.of<std::size_t>({0, 0, 1, 2}), [this] { workload_.intend_flood(); });
    offer(1, [this] { cluster_.skew_schedule(); });
    offer(1, [this] { cluster_.run_for(draw_time(1ms)); });
    offer(8 + random_.below(24), [this] {
      for (auto left = random_.up_to(128); left > 0 && cluster_.step();) --left;
    });
  }

  // Each run has only a few kinds, or the harsh ones would leave nothing for the subtle to meet.
  void offer_faults() {
    cluster_.ledger().memory_may_run_out = true;
    offer(random_.below(3), [this] { cluster_.run_for(draw_time(3 * plan_.peer_timeout)); });
    offer(random_.of<std::size_t>({0, 2, 8}), [this] { cancel(); });
    offer(random_.one_in(8) ? 1 : 0, [this] { workload_.drop_an_address(); });
    offer(random_.one_in(4) ? 2 : 0, [this] {
      cluster_.world().coverage.mark("fault: receive too small");
      workload_.intend_message(true);
    });
    if (random_.one_in(8)) random_.among(cluster_.nodes()).cancel_forcefully();
    offer(plan_.short_heap ? 3 : 0, [this] {
      Node& node = random_.among(cluster_.nodes());
      if (node.in_service()) faults_.exhaust_heap_at_random(node, draw_time(plan_.peer_timeout));
    });
    offer(plan_.rails > 1 ? random_.below(3) : 0, [this] {
      Node& node = random_.among(cluster_.nodes());
      if (node.in_service()) faults_.lose_any_rail(node, draw_time(4 * plan_.peer_timeout));
    });
    offer(plan_.keyed ? 2 : 0, [this] {
      const auto fault = random_.of({&Faults::rotate_keys, &Faults::rotate_keys,
                                     &Faults::give_wrong_key, &Faults::replay_handshakes});
      Node& node = random_.among(cluster_.nodes());
      if (node.in_service() && !node.options().key_file.keys.empty())
        (faults_.*fault)(node, draw_time(3 * plan_.peer_timeout));
    });
    for (std::size_t kinds = random_.below(6); kinds > 0; --kinds) {
      offer(1, [this, fault = random_.among(kNodeFaults)] {
        Node& node = random_.among(cluster_.nodes());
        if (node.in_service()) (faults_.*fault)(node, draw_time(3 * plan_.peer_timeout));
      });
    }
  }

  // Transfers are few among the open operations, and have the most to go wrong.
  void cancel() {
    const std::vector<Op*>& open = cluster_.ledger().open();
    if (open.empty()) return;
    Op* op = random_.among(open);
    for (auto draws = random_.below(8); draws > 0 && op->operation->transfer == nullptr; --draws) {
      op = random_.among(open);
    }
    if (op->end->node.in_service()) op->end->node.cancel(*op);
  }

  void mend_all() {
    if (!cluster_.run_until([&] { return !cluster_.has_alarms(); }, 1min)) {
      violate("no progress", "a node has not finalized in a minute");
    }
    cluster_.world().trace("the faults have stopped");
  }

  // A post to a call that is dying dials again, and that call needs draining too.
  void drain() {
    for (std::size_t calls = SIZE_MAX; calls != cluster_.calls().size();) {
      calls = cluster_.calls().size();
      workload_.drain_streams();
      const auto settled = [](const Call& call) { return call.whole() || call.finished(); };
      cluster_.run_until([&] { return std::ranges::all_of(cluster_.calls(), settled); }, 1min);
    }
  }

  void let_timeouts_pass() {
    const int timeouts = cluster_.world().timeouts_to_notice_death();
    do {
      cluster_.run_for((timeouts * plan_.peer_timeout) + 1s);
    } while (workload_.give_up_unwatched_calls());
  }

  void check_all_delivered() {
    for (const Op& op : cluster_.ledger().ops()) {
      if (op.kind != protocol::Kind::receive && !op.delivered) violate("lost", "{}", op.name());
    }
  }

  // All others go, some without a word. The first node must then be as it was at its start.
  void leave() {
    Node& first = cluster_.nodes().front();
    for (Node& node : cluster_.nodes()) {
      if (&node == &first) continue;
      random_.one_in(2) ? node.finalize() : node.kill(random_.one_in(2));
    }
    workload_.drop_addresses_of(first);
    cluster_.run_for((3 * plan_.peer_timeout) + 10s);
    first.check_as_new();
    first.finalize();
    if (!cluster_.run_until([&] { return !first.alive(); }, 2s)) {
      violate("no progress", "{} does not finalize", first.name());
    }
  }

  Cluster& cluster_;
  Random& random_;
  const Plan& plan_;
  Workload workload_{cluster_, plan_};
  Faults faults_{cluster_};
  std::vector<std::function<void()>> actions_;
};

}  // namespace

Verdict simulate(std::uint64_t seed, bool tracing) {
  Cluster cluster{seed, tracing};
  Verdict verdict;
  try {
    const Plan plan = Plan::draw(cluster.world().random, cluster.world().key_random.one_in(4));
    cluster.world().coverage.mark("run: no faults", plan.calm);
    cluster.fabric().set_delay(plan.wire_delay);
    for (const Settings& settings : plan.nodes) {
      Node& node = cluster.add_node(settings);
      if (plan.keyed && node.wire_version() > 1 && !node.options().stock_dialect)
        node.set_keys(std::string{Faults::kFirstKey});
    }
    Scenario{cluster, plan}.run();
  } catch (const Violation& violation) {
    verdict.violation = violation.what();
    cluster.world().tracing = false;
  }
  verdict.coverage = cluster.world().coverage;
  verdict.operations = cluster.ledger().ops().size();
  verdict.steps = cluster.steps();
  verdict.digest = cluster.ledger().digest();
  return verdict;
}

}  // namespace sluice::simulation
