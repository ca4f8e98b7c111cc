// A node's life and threads. What its program does is in node_program.cpp.
#include "test/simulation/node.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "session/resumable_session.hpp"
#include "soft/settings.hpp"
#include "test/simulation/cluster.hpp"
#include "test/simulation/violation.hpp"
#include "test/simulation/wire_tap.hpp"
#include "test/support/key_files.hpp"

namespace sluice::simulation {
namespace {

using namespace std::chrono_literals;

Options parse(const std::string& written) {
  auto parsed = parse_options("", written);
  if (!parsed) throw std::invalid_argument{parsed.error().message};
  return std::move(parsed->options);
}

bool injects_refusals(std::string_view settings) {
  return settings.find("true_") != settings.npos || settings.find("refuse_") != settings.npos;
}

bool lacks_empty_writes(std::string_view settings) {
  return std::ranges::any_of(
      std::array{"tavor", "true_empty_write", "vendor="},
      [&](const char* sign) { return settings.find(sign) != settings.npos; });
}

}  // namespace

Node::Node(Cluster& cluster, std::size_t number, Settings settings)
    : cluster_{cluster},
      world_{cluster.world()},
      name_{text("node{}", number)},
      options_{parse((world_.tracing ? "log=debug," : "log=off,") + settings.options)},
      host_{world_.fabric.add_host(settings.adapter)},
      in_orangefs_{settings.in_orangefs},
      wire_version_{settings.wire_version},
      refuses_posts_{injects_refusals(settings.adapter)},
      probes_by_message_{lacks_empty_writes(settings.adapter)},
      on_iwarp_{settings.adapter.find("cxgb4") != std::string::npos} {
  world_.trace("{}: {} {}", name_, settings.adapter, settings.options);
  const soft::Settings fitted = soft::Settings::parse(settings.adapter);
  for (std::uint32_t device = 0; device < fitted.devices; ++device) {
    for (std::uint32_t port = 1; port <= fitted.ports; ++port) plugs_.push_back({device, port});
  }
  start();
}

Node::~Node() {
  if (alive()) end_life();
}

void Node::start() {
  protocol::Executor& executor = *this;
  engine_.emplace(world_, executor, options_, [this](LogLevel, std::string_view line) {
    world_.trace("{} logs: {}", name_, line);
  });
  if (in_orangefs_) exchanges_.emplace(*engine_);
  world_.coverage.mark("run: inside OrangeFS", in_orangefs_);
  engine_->peers().set_connector(this);
  phase_ = Phase::serving;
  stopped_ = silent_ = forceful_ = destroys_have_failed = false;
  running_since_ = world_.now();
  const auto opened = engine_->adapters().open_descriptors().and_then([&] { return open_port(); });
  if (!opened) violate("start", "{}: {}", name_, opened.error().message);
  first_pinned_bytes_ = adapter_counts().pinned_bytes;
}

void Node::set_keys(std::string_view letters) {
  options_.key_file.keys = parse_keys(test::key_lines(letters)).value();
  if (alive()) engine_->runtime().take_live_options(options_);
}

Result<adapter::AdapterPort> Node::open_port() {
  world_.fabric.select(host_);
  auto where = engine_->adapters().preferred();
  if (!where) return where;
  tap_wire(*where->adapter->device().context(), world_, name_);
  if (chosen_port) where->port = engine_->adapters().ports().value()->ports.at(*chosen_port);
  return where;
}

Result<adapter::AdapterPort> Node::open_port(const std::string& name) {
  const auto table = engine().adapters().ports();
  if (!table) return forward_failure(table);
  const auto port = std::ranges::find((*table)->ports, name, &verbs::Port::name);
  if (port == (*table)->ports.end() || !port->active()) {
    return failure(Errc::network_down, "the port {} is down", name);
  }
  return engine().adapters().named(port->device).map([&](const auto& adapter) {
    tap_wire(*adapter->device().context(), world_, name_);
    return adapter::AdapterPort{adapter, *port};
  });
}

void Node::end_life() {
  jobs_to_run_.clear();
  jobs_that_ran_.clear();
  note_coverage();
  engine_->peers().set_connector(nullptr);
  cluster_.on_life_ending(*this);
  sessions_.clear();
  for (Address& address : addresses_) address.peer = nullptr;
  exchanges_.reset();
  engine_.reset();
}

void Node::kill(bool silently) {
  world_.trace("{} is killed{}", name_, silently ? ", with its host" : "");
  check_budgets();
  silent_ = silently;
  resume();
  world_.fabric.kill(host_);
  end_life();
}

void Node::restart() {
  world_.trace("{} restarts", name_);
  world_.fabric.restart(host_);
  troubled_until = std::max(troubled_until, world_.now());
  start();
}

void Node::stop() {
  world_.trace("{} is stopped", name_);
  stopped_ = true;
  outage_before_stop_ = outage_until;
  cluster_.on_outage(*this, Instant::max());
  slowed_until = Instant::max();
}

void Node::resume() {
  if (!std::exchange(stopped_, false)) return;
  world_.trace("{} resumes", name_);
  outage_until = std::max(outage_before_stop_, world_.now());
  running_since_ = world_.now();
  slowed_until = world_.now() + options_.peer_timeout;
}

void Node::finalize() {
  world_.trace("{} finalizes", name_);
  phase_ = Phase::last_sends;
  phase_deadline_ = world_.now() + 1s;
}

bool Node::advance_finalize() {
  if (phase_ == Phase::serving) return false;
  const bool overdue = world_.now() >= phase_deadline_;
  if (phase_ == Phase::last_sends) {
    if (engine_->has_unsent() && !overdue) return engine_->unsettled();
    phase_ = Phase::saying_goodbye;
    phase_deadline_ = world_.now() + 700ms;
    troubled_until = std::max(troubled_until, phase_deadline_);
    farewell_at = world_.now();
    in_engine([&] { engine_->close_links(); });
    return true;
  }
  if ((engine_->peers().any_session() && !overdue) || has_jobs()) return false;
  check_budgets();
  world_.fabric.fail_destroys(host_, false);
  end_life();
  const soft::Counts left = adapter_counts();
  if (left.contexts + left.pinned_bytes > 0) {
    violate("leak", "{} has finalized, and keeps {} devices open and {} bytes pinned", name_,
            left.contexts, left.pinned_bytes);
  }
  world_.trace("{} has finalized", name_);
  return true;
}

bool Node::step(Activity activity) {
  if (!running() || !run(activity)) return false;
  if (alive()) settle();
  if (alive() && after_step) after_step();
  return true;
}

bool Node::run(Activity activity) {
  switch (activity) {
    case Activity::poll:
      return in_engine([&] { return engine_->poll(); });
    case Activity::timers:
      return run_timers();
    case Activity::job:
      return advance_job();
    case Activity::report:
      return report();
    case Activity::unexpected:
      return takes_unexpected && phase_ == Phase::serving && take_unexpected();
    case Activity::finalize:
      return advance_finalize();
  }
  return false;
}

bool Node::run_timers() {
  const auto deadline = engine_->runtime().timers.next_deadline();
  if (!deadline || *deadline > world_.now()) return false;
  const auto beside_a_poller = [&](const Timers::Work& work) {
    const auto poll = [&] {
      if (world_.random.one_in(2)) engine_->poll();
      engine_->settle();
    };
    poll();
    work();
    poll();
  };
  in_engine([&] { engine_->run_timers(Duration::max(), beside_a_poller); });
  cluster_.ledger().follow_redials();
  return true;
}

// As a pool of threads would: in any order, and with anything happening before and after the work.
bool Node::advance_job() {
  if (!has_jobs()) return false;
  const bool runs = jobs_that_ran_.empty() || (!jobs_to_run_.empty() && world_.random.one_in(2));
  Jobs& from = runs ? jobs_to_run_ : jobs_that_ran_;
  protocol::Job& job = world_.random.one_in(4) ? from.back() : from.front();
  job.executor_hook.unlink();
  if (runs) jobs_that_ran_.push_back(job);
  in_engine([&] { runs ? job.run() : engine_->scheduler().on_done(job); });
  return true;
}

bool Node::flows(const End& end) {
  if (!alive() || end.state != End::State::linked) return false;
  const session::Session* const session = engine_->peers().session_of(end.session.value());
  return session != nullptr && session->flows();
}

std::vector<session::RailReport> Node::rails(const End& end) {
  if (!alive() || end.state != End::State::linked) return {};
  session::Session* const session = engine_->peers().session_of(end.session.value());
  const session::RailSet* const set =
      session->resumable() != nullptr ? session->resumable()->rails() : nullptr;
  return set != nullptr ? set->report() : std::vector<session::RailReport>{};
}

bool Node::probes_on_overdraft(const End& end) {
  if (!probes_by_message_ || !flows(end)) return false;
  const link::Link& link = *engine_->peers().session_of(end.session.value())->link();
  return !link.credits().allow(link::Priority::data);
}

void Node::take_device_events() {
  if (!running()) return;
  in_engine([&] { engine_->take_device_events(); });
  settle();
}

std::optional<Instant> Node::next_deadline() {
  if (!running()) return std::nullopt;
  const Instant timer = engine_->runtime().timers.next_deadline().value_or(Instant::max());
  return phase_ == Phase::serving ? timer : std::min(timer, phase_deadline_);
}

void Node::dial(protocol::SessionId session, std::span<const HostPort> addresses) {
  const test::HeapFaults::Scope spared{nullptr};
  Address& address = addresses_.at(addresses.front().port);
  address.end = &cluster_.dial(address, session);
}

void Node::redial(protocol::SessionId session, const session::Redial& request) {
  const test::HeapFaults::Scope spared{nullptr};
  sessions_.at(session)->call.redial(request);
}

void Node::let_go_of_side(protocol::SessionId session, std::uint32_t number) noexcept {
  End& end = *sessions_.at(session);
  end.call.let_go_of_side(end, number);
}

void Node::ask_for_redial(protocol::SessionId session) noexcept {
  sessions_.at(session)->call.ask_for_redial();
}

void Node::hang_up(protocol::SessionId session) {
  if (const auto entry = sessions_.extract(session)) entry.mapped()->hang_up();
}

void Node::check_budgets() const {
  const soft::Counts counts = adapter_counts();
  if (counts.refusals > counts.refusals_in_error && !refuses_posts_) {
    violate("send queue", "the adapter of {} refused a post", name_);
  }
  if (counts.cq_overruns > 0) violate("completion queue", "one of {} has overrun", name_);
  const bool may_have_overdrawn = probes_by_message_ && count(Counter::probes) > 0;
  if (counts.rnr_events > 0 && !may_meet_unready_receiver && !may_have_overdrawn) {
    violate("credits", "{} sent a message for which no receive was posted", name_);
  }
  if (counts.pinned_bytes > options_.pinned_limit.value_or(SIZE_MAX) && !destroys_have_failed) {
    violate("pinned limit", "{} has {} bytes pinned", name_, counts.pinned_bytes);
  }
}

void Node::check_as_new() {
  const soft::Counts counts = adapter_counts();
  const auto none = [&](const char* what, std::uint64_t left) {
    if (left > 0) violate("leak", "{} has {} {} left", name_, left, what);
  };
  none("operations", count(Counter::open_operations));
  none("bytes of kept messages", count(Counter::kept_bytes));
  none("bytes of backlog", count(Counter::backlog_bytes));
  protocol::PeerTable& peers = engine_->peers();
  none("peers", static_cast<std::uint64_t>(std::distance(peers.begin(), peers.end())));
  none("queue pairs", counts.qps);
  none("side rails", count(Counter::side_rails));
  none("further devices open", std::max<std::uint64_t>(counts.contexts, 1) - 1);
  const std::uint64_t pinned = std::max(counts.pinned_bytes, count(Counter::pinned_bytes));
  // A bank keeps its first chunk, and that of private receives has none until there is a link.
  std::uint64_t allowed =
      first_pinned_bytes_ + (counts.srqs == 0 ? adapter::BufferBank::kChunkBytes : 0);
  // An adapter that was opened while another device was gone left no room for that one, so even
  // under a low limit its shared queue has the usual 64 buffers.
  if (counts.srqs > 0 && plugs_.back().device > 0 && has_lost_a_device) {
    allowed = std::max(allowed, (64 * wire::kMessageBytes) + adapter::BufferBank::kChunkBytes);
  }
  none("more bytes pinned", std::max(pinned, allowed) - allowed);
}

void Node::note_coverage() {
  const Counters counters = engine_->counters();
  const soft::Counts counts = adapter_counts();
  const auto mark = [&](Coverage::Mark state, Counter counter) {
    world_.coverage.mark(state, counters[counter] > 0);
  };
  mark("wait: send window", Counter::window_wait_ns);
  mark("wait: credits", Counter::credit_stalls);
  mark("wait: completion queue", Counter::completion_queue_wait_ns);
  mark("wait: send buffers", Counter::buffer_wait_ns);
  mark("wait: bulk limit", Counter::bulk_wait_ns);
  mark("wait: refused post", Counter::refusals);
  mark("wait: lockable memory", Counter::memory_waits);
  mark("state: read ahead", Counter::reads_ahead);
  mark("state: bounce buffer", Counter::copied_bytes);
  mark("state: shared receives ran low", Counter::receive_queue_low);
  mark("resume: done", Counter::resumes);
  mark("resume: messages replayed", Counter::replayed_messages);
  mark("rails: failover", Counter::failovers);
  mark("state: reconnected", Counter::reconnects);
  mark("state: adapter replaced", Counter::adapter_failures);
  world_.coverage.mark("state: allocation failed", heap_faults.failures() > 0);
  world_.coverage.mark("wait: receiver not ready", counts.rnr_events > 0);
  world_.coverage.mark("state: several completion queues", counts.cqs > counts.contexts);
}

}  // namespace sluice::simulation
