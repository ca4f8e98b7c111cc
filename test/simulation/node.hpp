#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/exchanges.hpp"
#include "protocol/engine.hpp"
#include "test/simulation/buffer.hpp"
#include "test/simulation/world.hpp"

namespace sluice::simulation {

class Call;
class Cluster;
class Node;
struct End;
struct Op;

// What a BMI address is to the method: looked up, or learned from an unexpected message.
struct Address {
  Node& node;
  Node* destination;     // Null if it was learned.
  protocol::Peer* peer;  // Null once it is dropped, or its node has died.
  End* end = nullptr;    // Of its latest call.
  End* linked_end = nullptr;
};

struct Settings {
  std::string adapter;  // As SLUICE_SOFT.
  std::string options;  // As SLUICE_OPTIONS.
  bool in_orangefs = false;
  std::uint16_t wire_version = wire::kVersion;
};

// A port, as the soft adapter counts.
struct Plug {
  std::uint32_t device = 0;
  std::uint32_t port = 1;
};

// A process on a host of its own: a real engine, and the program and threads that drive it.
class Node final : Immovable, private protocol::Connector, private protocol::Executor {
 public:
  enum class Activity : std::uint8_t { poll, timers, job, report, unexpected, finalize };
  static constexpr std::size_t kActivities = 6;

  Node(Cluster& cluster, std::size_t number, Settings settings);
  ~Node();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] soft::HostId host() const { return host_; }
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] protocol::Engine& engine() {
    world_.fabric.select(host_);  // It may look at its ports in any call.
    return *engine_;
  }
  [[nodiscard]] std::uint64_t count(Counter counter) const { return engine_->counters()[counter]; }
  [[nodiscard]] soft::Counts adapter_counts() const { return world_.fabric.counts(host_); }
  [[nodiscard]] bool alive() const { return engine_.has_value(); }
  [[nodiscard]] bool running() const { return alive() && !stopped_; }
  [[nodiscard]] bool listening() const { return alive() && phase_ != Phase::saying_goodbye; }
  // Whether its program can make calls.
  [[nodiscard]] bool in_service() const { return running() && phase_ == Phase::serving; }
  [[nodiscard]] bool in_orangefs() const { return in_orangefs_; }
  [[nodiscard]] bool on_iwarp() const { return on_iwarp_; }
  [[nodiscard]] std::uint16_t wire_version() const { return wire_version_; }
  [[nodiscard]] const std::vector<Plug>& plugs() const { return plugs_; }
  [[nodiscard]] bool silent() const { return silent_; }
  [[nodiscard]] Instant running_since() const { return running_since_; }

  // The program's calls.
  Address& look_up(Node& destination);
  void drop(Address& address);
  Op& post(Address& address, protocol::Kind kind, wire::Tag tag, const Layout& layout);
  void cancel(Op& op);
  void cancel_forcefully();
  // Takes time and steps, as BMI_finalize does.
  void finalize();

  // As `sluice set` would, with a key for each letter. It outlasts a restart.
  void set_keys(std::string_view letters);

  // With `silently` the whole host goes, so that no socket shows it.
  void kill(bool silently = false);
  void restart();
  void stop();
  void resume();

  // Does a little of one activity; false if there was none to do.
  bool step(Activity activity);
  void take_device_events();
  [[nodiscard]] std::optional<Instant> next_deadline();

  // No refusal, overrun or missing receive that the setup does not ask for.
  void check_budgets() const;
  // For when its peers have left and its timers have run: it holds no more than at its start.
  void check_as_new();

  // For its calls.
  Result<adapter::AdapterPort> open_port();
  Result<adapter::AdapterPort> open_port(const std::string& name);
  void watch(protocol::SessionId session, End& end) { sessions_[session] = &end; }
  // Before an address gets a new link, or the model could not tell which one a message came by.
  void take_all_unexpected() {
    while (take_unexpected()) {
    }
  }
  [[nodiscard]] bool has_jobs() const { return !jobs_to_run_.empty() || !jobs_that_ran_.empty(); }
  [[nodiscard]] bool flows(const End& end);
  [[nodiscard]] std::vector<session::RailReport> rails(const End& end);
  // Its probes are messages with no credit, so only the adapter's retries watch that peer.
  [[nodiscard]] bool probes_on_overdraft(const End& end);

  test::HeapFaults heap_faults;  // In force only inside its engine.
  std::function<void()> after_step;
  bool takes_unexpected = true;
  std::optional<std::size_t> chosen_port;  // For its next links, by its place in the table.
  bool cable_cut = false;
  bool replays_handshakes = false;
  // What the model may excuse: a call can fail if it began before `troubled_until` or, unless it
  // can resume, before `links_may_fail_until`. It can be late if it began before `slowed_until`.
  Instant troubled_until;
  Instant links_may_fail_until;
  Instant one_rail_out_until;  // A call that knows no other way can fail.
  Instant outage_until;
  Instant slowed_until;
  Instant farewell_at;
  bool destroys_have_failed = false;
  bool has_lost_a_device = false;
  bool may_meet_unready_receiver = false;

 private:
  using Jobs = List<protocol::Job, &protocol::Job::executor_hook>;
  enum class Phase : std::uint8_t { serving, last_sends, saying_goodbye };

  void dial(protocol::SessionId session, std::span<const HostPort> addresses) override;
  void redial(protocol::SessionId session, const session::Redial& request) override;
  void let_go_of_side(protocol::SessionId session, std::uint32_t number) noexcept override;
  void ask_for_redial(protocol::SessionId session) noexcept override;
  void hang_up(protocol::SessionId session) override;
  void submit(protocol::Job& job) noexcept override { jobs_to_run_.push_back(job); }

  decltype(auto) in_engine(auto&& call) {
    world_.fabric.select(host_);
    const test::HeapFaults::Scope scope{&heap_faults};
    return call();
  }
  void settle() {
    in_engine([&] { engine_->settle(); });
  }
  protocol::Operation* post_until_taken(protocol::Peer& peer, const protocol::Posting& posting);

  void start();
  void end_life();
  bool run(Activity activity);
  bool run_timers();
  bool advance_job();
  bool report();
  bool take_unexpected();
  bool advance_finalize();
  Address& add_address(Node* destination);
  void note_coverage();

  Cluster& cluster_;
  World& world_;
  std::string name_;
  Options options_;
  soft::HostId host_;
  bool in_orangefs_;
  std::uint16_t wire_version_;
  bool refuses_posts_;
  bool probes_by_message_;
  bool on_iwarp_;
  std::vector<Plug> plugs_;
  std::optional<protocol::Engine> engine_;
  std::optional<host::Exchanges> exchanges_;
  std::deque<Address> addresses_;
  std::map<protocol::SessionId, End*> sessions_;
  Jobs jobs_to_run_;
  Jobs jobs_that_ran_;
  bool stopped_ = false;
  bool silent_ = false;
  bool forceful_ = false;
  Phase phase_ = Phase::serving;
  Instant phase_deadline_;
  Instant running_since_;
  Instant outage_before_stop_;
  std::uint64_t first_pinned_bytes_ = 0;
};

}  // namespace sluice::simulation
