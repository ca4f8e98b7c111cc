#include "cli/stress/supervisor.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "cli/failure.hpp"
#include "cli/stress/faults.hpp"
#include "cli/stress/member.hpp"

namespace sluice::cli::stress {
namespace {

constexpr Duration kTick = std::chrono::milliseconds{5};

volatile std::sig_atomic_t interrupted = 0;

void catch_one_interrupt() {
  struct sigaction action{};
  action.sa_handler = [](int) { interrupted = 1; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
}

// So that clients on different hosts send different data.
std::uint64_t with_host_name(std::uint64_t key) {
  utsname host{};
  uname(&host);
  for (const char letter : std::string_view{host.nodename}) {
    key = derive_key(key, static_cast<unsigned char>(letter));
  }
  return key;
}

class Supervisor {
 public:
  Supervisor(const Settings& settings, const Fabric& fabric,
             const std::function<void(const Progress&)>& show)
      : settings_(settings), fabric_(fabric), show_(show), shared_(1 + settings.clients) {}

  Result run() {
    Result result;
    try {
      conduct();
    } catch (const Failure& failure) {
      result.error = failure.what();
    }
    result.interrupted = interrupted != 0;
    sum_up(result);
    return result;
  }

 private:
  void conduct() {
    if (fabric_.runs_server) enlist(Role::server, "the server", 0);
    tend_until([this] { return all(servers_, &Member::healthy); });

    started_ = Clock::now();
    for (unsigned i = 1; fabric_.runs_clients && i <= settings_.clients; ++i) {
      enlist(Role::client, fmt::format("client {}", i), i);
    }
    tend_until([this] {
      return std::ranges::all_of(clients_, [](Member& c) { return c.slot().ready.load(); });
    });
    const Duration last_round = length_of_last_round();
    load(last_round);
    await_victims();

    board().last_round_held = last_round > Duration{} && interrupted == 0;
    board().winding_down = true;
    if (board().last_round_held) strike_last_round(last_round);
    tend_until([this] { return all(clients_, &Member::finished); });
    ended_ = Clock::now();
    board().closing = true;
    tend_until([this] { return all(servers_, &Member::finished); });
  }

  // Where other faults excuse failures, the harmless ones get a part of the run to themselves.
  [[nodiscard]] Duration length_of_last_round() const {
    const bool needed = settings_.jobs_may_fail() && !settings_.harmless_kinds.empty() &&
                        fabric_.runs_server && fabric_.runs_clients;
    return needed ? settings_.duration.value_or(Duration{}) / 4 : Duration{};
  }

  // Takes the clients through their workloads, amid faults if there are to be any.
  void load(Duration left_over) {
    using enum FaultDealer::Pace;
    const Clock::time_point from = Clock::now();
    FaultDealer dealer{settings_, settings_.fault_kinds,
                       settings_.jobs_may_fail() ? steady : one_by_one, servers_, clients_};
    tend_until([&] {
      const Clock::time_point now = Clock::now();
      if (interrupted != 0) return true;
      if (settings_.duration) {
        const Duration length = *settings_.duration - left_over;
        if (now - from >= length) return true;
        const auto phases = static_cast<Duration::rep>(settings_.workloads.size());
        board().phase = static_cast<std::size_t>((now - from) * phases / length);
      }
      if (settings_.faults) dealer.tend(now);
      return !clients_.empty() && all(clients_, &Member::finished);
    });
  }

  void strike_last_round(Duration length) {
    tend_until([this] {
      return std::ranges::all_of(clients_, [this](const Member& client) {
        return client.slot().threads_recovered == settings_.threads;
      });
    });
    const Clock::time_point until = Clock::now() + length;
    FaultDealer dealer{settings_, settings_.harmless_kinds, FaultDealer::Pace::one_by_one, servers_,
                       clients_};
    tend_until([&] {
      dealer.tend(Clock::now());
      return interrupted != 0 || Clock::now() >= until;
    });
    await_victims();
    board().last_round_held = false;
  }

  // Faults are over only once their victims are back.
  void await_victims() {
    tend_until([this] {
      return !settings_.faults ||
             (all(servers_, &Member::healthy) && all(clients_, &Member::healthy));
    });
  }

  void enlist(Role role, std::string name, unsigned number) {
    const bool server = role == Role::server;
    (server ? servers_ : clients_)
        .emplace_back(Assignment{.settings = settings_,
                                 .role = role,
                                 .name = std::move(name),
                                 .address = fabric_.address,
                                 .key = derive_key(key_, number),
                                 .times_jobs = !server || !fabric_.runs_clients,
                                 .board = board(),
                                 .slot = shared_.slots()[number]},
                      server ? server_side_ : client_side_);
  }

  template <typename Condition>
  void tend_until(Condition done) {
    while (!done()) {
      const Clock::time_point now = Clock::now();
      for (Member& server : servers_) server.tend(now);
      for (Member& client : clients_) client.tend(now);
      hear_complaints();
      if (started_ && !ended_) show_(progress(now - *started_));
      std::this_thread::sleep_for(kTick);
    }
  }

  void hear_complaints() const {
    const Slot* first = nullptr;
    for (const Slot& slot : shared_.slots()) {
      if (slot.complaint_rank == 0) continue;
      if (first == nullptr || slot.complaint_rank < first->complaint_rank) first = &slot;
    }
    if (first != nullptr) throw Failure(first->complaint.data());
  }

  // Both ends of a message count it, so only one role's figures are used.
  [[nodiscard]] std::span<const Member> counted() const {
    return fabric_.runs_clients ? clients_ : servers_;
  }

  [[nodiscard]] Progress progress(Duration elapsed) const {
    Progress progress{elapsed, activity(), 0, 0, 0};
    for (const Member& member : counted()) {
      progress.bytes += member.slot().bytes;
      progress.jobs_done += member.slot().jobs_done;
      progress.jobs_failed += member.slot().jobs_failed;
    }
    return progress;
  }

  [[nodiscard]] std::string_view activity() const {
    if (board().last_round_held) return "last round";
    if (board().winding_down) return "finishing";
    if (!fabric_.runs_clients) return "serving";
    return settings_.count ? "running" : name_of(settings_.workloads.at(board().phase));
  }

  void sum_up(Result& result) {
    if (started_) result.elapsed = ended_.value_or(Clock::now()) - *started_;
    for (std::vector<Member>* const members : {&clients_, &servers_}) {
      for (Member& member : *members) {
        member.dismiss();
        // Its peers' complaints are only echoes of a crash.
        if (member.crash()) result.error = member.crash();
      }
    }
    if (fabric_.runs_server) result.sides.push_back(server_side_);
    if (fabric_.runs_clients) result.sides.push_back(client_side_);
    result.bytes = result.sides.back().bytes;

    for (std::size_t kind = 0; kind < kJobKinds; ++kind) {
      const auto& [latency, bytes] = board().jobs.at(kind);
      if (latency.count() == 0) continue;
      result.jobs.push_back({static_cast<Workload>(kind), latency.count(), bytes,
                             latency.percentile(50), latency.percentile(90), latency.percentile(99),
                             latency.percentile(100)});
    }
    if (clients_.size() > 1 && settings_.duration && result.bytes > 0) {
      const auto bytes_of = [](const Member& c) { return static_cast<double>(c.slot().bytes); };
      const auto [slowest, fastest] = std::ranges::minmax_element(clients_, {}, bytes_of);
      result.fairness = bytes_of(*slowest) / bytes_of(*fastest);
    }
  }

  static bool all(std::span<const Member> members, bool (Member::*is)() const) {
    return std::ranges::all_of(members, is);
  }

  [[nodiscard]] Board& board() const { return shared_.board(); }

  const Settings& settings_;
  const Fabric& fabric_;
  const std::function<void(const Progress&)>& show_;
  std::uint64_t key_ = fabric_.runs_server ? settings_.seed : with_host_name(settings_.seed);
  SharedBoard shared_;
  Side server_side_{.name = "server"};
  Side client_side_{.name = "clients"};
  std::vector<Member> servers_;  // one, or none
  std::vector<Member> clients_;
  std::optional<Clock::time_point> started_;
  std::optional<Clock::time_point> ended_;
};

}  // namespace

Result supervise(const Settings& settings, const Fabric& fabric,
                 const std::function<void(const Progress&)>& show) {
  catch_one_interrupt();
  return Supervisor{settings, fabric, show}.run();
}

}  // namespace sluice::cli::stress
