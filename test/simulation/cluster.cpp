#include "test/simulation/cluster.hpp"

#include <algorithm>
#include <utility>

#include "test/simulation/violation.hpp"

namespace sluice::simulation {
namespace {

constexpr std::uint64_t kLongestStepNs = 500;
constexpr std::uint64_t kStepsBetweenChecks = 128;
constexpr std::uint64_t kMostStepsWithoutNews = 3'000'000;
constexpr int kDraws = 6;

// The engine recovers from it, so nothing else might show it.
const char* broken_invariant = nullptr;

}  // namespace

Cluster::Cluster(std::uint64_t seed, bool tracing)
    : world_{seed}, moves_{{Actor::adapters}, {Actor::calls}}, lots_{0, 1} {
  world_.tracing = tracing;
  broken_invariant = nullptr;
  observe_invariants([](const char* what) { broken_invariant = what; });
}

Node& Cluster::add_node(const Settings& settings) {
  Node& node = nodes_.emplace_back(*this, nodes_.size(), settings);
  const auto add = [&](const Move& move) {
    lots_.insert(lots_.end(), {moves_.size(), 0});
    moves_.push_back(move);
  };
  add({Actor::device_events, &node});
  for (std::size_t activity = 0; activity < Node::kActivities; ++activity) {
    add({Actor::node, &node, static_cast<Node::Activity>(activity)});
  }
  return node;
}

void Cluster::skew_schedule() {
  lots_.assign(world_.random.up_to(256), 0);
  for (std::size_t place = 1; place < moves_.size(); ++place) {
    lots_.insert(lots_.end(), world_.random.of<std::size_t>({0, 1, 4, 32}), place);
  }
}

void Cluster::after(Duration delay, std::function<void()> action) {
  alarms_.emplace(now() + delay, std::move(action));
}

End& Cluster::dial(Address& from, protocol::SessionId session) {
  unfinished_calls_.push_back(&calls_.emplace_back(world_, calls_.size(), from, session));
  return calls_.back().dialer;
}

void Cluster::on_life_ending(Node& node) {
  for (Call* call : unfinished_calls_) call->on_life_ending(node);
  ledger_.on_life_ending(node);
}

void Cluster::on_outage(Node& node, Instant until) {
  for (Call* call : unfinished_calls_) {
    if (&call->dialer.node == &node || &call->acceptor.node == &node) call->on_outage();
  }
  node.outage_until = std::max(node.outage_until, until);
}

void Cluster::on_one_rail_out(Node& node, Instant until) {
  for (Call* call : unfinished_calls_) {
    if (&call->dialer.node == &node || &call->acceptor.node == &node) call->on_one_rail_out();
  }
  node.one_rail_out_until = until;
}

bool Cluster::step() {
  if (broken_invariant != nullptr) violate("invariant", "{}", broken_invariant);
  if (!ring_alarm() && !make_any_move()) {
    // Taking events does not tell whether there were any, so rest is known only after it.
    for (Node& node : nodes_) node.take_device_events();
    if (!std::ranges::any_of(moves_, [&](const Move& move) { return make(move); })) return false;
  }
  fabric().advance(std::chrono::nanoseconds{world_.random.below(kLongestStepNs)});
  if (++steps_ % kStepsBetweenChecks == 0) check();
  return true;
}

bool Cluster::make_any_move() {
  for (int draw = 0; draw < kDraws; ++draw) {
    if (make(moves_[world_.random.among(lots_)])) return true;
  }
  const std::size_t first = world_.random.below(moves_.size());
  for (std::size_t tried = 0; tried < moves_.size(); ++tried) {
    if (make(moves_[(first + tried) % moves_.size()])) return true;
  }
  return false;
}

bool Cluster::make(const Move& move) {
  switch (move.actor) {
    case Actor::adapters:
      return fabric().step();
    case Actor::calls:
      return step_calls();
    case Actor::device_events:
      move.node->take_device_events();
      return false;
    case Actor::node:
      return move.node->step(move.activity);
  }
  return false;
}

bool Cluster::step_calls() {
  const std::size_t count = unfinished_calls_.size();
  const std::size_t first = count == 0 ? 0 : world_.random.below(count);
  for (std::size_t tried = 0; tried < count; ++tried) {
    if (unfinished_calls_[(first + tried) % count]->step()) return true;
  }
  return false;
}

bool Cluster::ring_alarm() {
  if (alarms_.empty() || alarms_.begin()->first > now()) return false;
  alarms_.extract(alarms_.begin()).mapped()();
  return true;
}

void Cluster::settle() {
  while (step()) {
  }
}

void Cluster::run_for(Duration time) {
  run_until([] { return false; }, time);
}

bool Cluster::run_until(const std::function<bool()>& done, Duration patience) {
  const Instant limit = now() + patience;
  while (!done()) {
    if (now() >= limit) return false;
    if (!step()) leap(limit);
  }
  return true;
}

void Cluster::leap(Instant limit) {
  ledger_.check_at_rest();
  for (const Call* call : unfinished_calls_) call->check();
  std::erase_if(unfinished_calls_, [](const Call* call) { return call->finished(); });
  steps_at_news_ = steps_;

  if (const auto due = fabric().next_due()) limit = std::min(limit, World::kDawn + *due);
  if (!alarms_.empty()) limit = std::min(limit, alarms_.begin()->first);
  for (Node& node : nodes_) limit = std::min(limit, node.next_deadline().value_or(limit));
  fabric().advance(std::max(limit - now(), Duration{1}));
}

void Cluster::check() {
  for (const Call* call : unfinished_calls_) call->check();
  for (const Node& node : nodes_) {
    if (node.alive()) node.check_budgets();
  }
  if (const auto& open = ledger_.open(); !open.empty()) {
    ledger_.check_exposure(*world_.random.among(open));
  }
  const std::size_t reports = ledger_.reports();
  if (std::exchange(reports_seen_, reports) != reports) steps_at_news_ = steps_;
  if (steps_ - steps_at_news_ > kMostStepsWithoutNews) {
    violate("spinning", "{} steps without a report or a rest", kMostStepsWithoutNews);
  }
}

}  // namespace sluice::simulation
