#pragma once

#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "test/simulation/ledger.hpp"

namespace sluice::simulation {

// Nodes on one network, in one thread. The seed decides who moves next, and the model watches
// every step: whatever breaks a rule throws a Violation. Time leaps only when nobody can move.
class Cluster : Immovable {
 public:
  explicit Cluster(std::uint64_t seed = 1, bool tracing = false);

  [[nodiscard]] World& world() { return world_; }
  [[nodiscard]] soft::Simulation& fabric() { return world_.fabric; }
  [[nodiscard]] Ledger& ledger() { return ledger_; }
  [[nodiscard]] std::deque<Node>& nodes() { return nodes_; }
  [[nodiscard]] std::deque<Call>& calls() { return calls_; }
  [[nodiscard]] Instant now() const { return world_.now(); }
  [[nodiscard]] std::uint64_t steps() const { return steps_; }

  Node& add_node(const Settings& settings);
  // Makes some activities far rarer than others, so that they fall behind.
  void skew_schedule();
  void after(Duration delay, std::function<void()> action);
  [[nodiscard]] bool has_alarms() const { return !alarms_.empty(); }

  // One thing happens. False if nothing can until time passes.
  bool step();
  void settle();
  void run_for(Duration time);
  // False if `done` is still false after `patience`.
  bool run_until(const std::function<bool()>& done, Duration patience);

  // The checks that need not wait for a report.
  void check();

  // For the nodes.
  End& dial(Address& from, protocol::SessionId session);
  Call& call_from(const IpEndpoint& remote) { return calls_.at(remote.port); }
  void on_life_ending(Node& node);
  void on_one_rail_out(Node& node, Instant until);
  void on_outage(Node& node, Instant until);

 private:
  enum class Actor : std::uint8_t { adapters, calls, device_events, node };
  struct Move {
    Actor actor;
    Node* node = nullptr;
    Node::Activity activity{};
  };

  bool make(const Move& move);
  bool make_any_move();
  bool step_calls();
  bool ring_alarm();
  void leap(Instant limit);

  World world_;
  Ledger ledger_{world_};
  std::deque<Call> calls_;
  std::vector<Call*> unfinished_calls_;
  std::deque<Node> nodes_;
  std::vector<Move> moves_;
  std::vector<std::size_t> lots_;  // Places in moves_, each as often as its weight.
  std::multimap<Instant, std::function<void()>> alarms_;
  std::uint64_t steps_ = 0;
  std::uint64_t steps_at_news_ = 0;
  std::size_t reports_seen_ = 0;
};

}  // namespace sluice::simulation
