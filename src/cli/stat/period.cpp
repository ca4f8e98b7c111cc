#include "cli/stat/period.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <utility>

#include "memory/pin_budget.hpp"

namespace sluice::cli::stat {
namespace {

constexpr double kNanosecondsPerSecond = 1e9;
// Shorter waits, as a share of the period, are the ordinary work of a queue.
constexpr double kNotableShare = 0.02;

struct LinkBudget {
  const char* name;
  const char* counter;
  const char* advice;
};

constexpr auto kLinkBudgets = std::to_array<LinkBudget>({
    {"window", "window_wait_ns",
     "send queues are full; raise send_window, unless the wire is already at its speed"},
    {"credits", "credit_wait_ns",
     "peers are slow to take their messages; look at the most stalled ones"},
    {"completion_queue", "completion_queue_wait_ns",
     "completion queues are full; lower send_window or, below 32 MiB, raise ulimit -l"},
    {"buffers", "buffer_wait_ns", "send buffers are short; raise ulimit -l or pinned_limit"},
    {"bulk_limit", "bulk_wait_ns",
     "the wire or the peer sets the pace; on a long, fast path raise bulk_limit"},
    {"refusal", "refusal_wait_ns",
     "the adapter holds fewer requests than it granted; lower send_window"},
});

std::size_t share_under(std::size_t pinned_limit) {
  const memory::PinBudget budget{std::max(pinned_limit, memory::PinBudget::kLeastLimit)};
  return budget.step_bytes() * budget.steps_per_peer();
}

// A peer's totals begin again when it reconnects.
std::uint64_t gain(std::uint64_t before, std::uint64_t after) {
  return after >= before ? after - before : after;
}

template <typename Activity>
std::vector<Activity> leaders(std::vector<Activity> all, std::size_t count, auto score) {
  std::ranges::sort(
      all, {}, [&](const Activity& a) { return std::pair{-score(a), std::string_view{a.name()}}; });
  all.resize(std::min(count, all.size()));
  return all;
}

auto business_in(Order order) {
  return [order](const auto& activity) {
    const Rates& rates = activity.rates;
    return order == Order::requests ? rates.requests : rates.sent + rates.received;
  };
}

}  // namespace

Period::Period(const std::vector<Sample>& earlier, Sample last) : last_{std::move(last)} {
  const auto same = std::ranges::find_if(earlier, [&](const Sample& sample) {
    return sample.pid == last_.pid && sample.scheme == last_.scheme &&
           sample.uptime_ns < last_.uptime_ns;
  });
  if (same != earlier.end()) first_ = *same;
}

double Period::seconds() const {
  return static_cast<double>(std::max<std::uint64_t>(last_.uptime_ns - first_.uptime_ns, 1)) /
         kNanosecondsPerSecond;
}

std::uint64_t Period::growth(std::string_view counter) const {
  return gain(first_.value(counter), last_.value(counter));
}

double Period::rate(std::string_view counter) const {
  return static_cast<double>(growth(counter)) / seconds();
}

std::vector<HistogramSample> Period::histograms() const {
  std::vector<HistogramSample> gains = last_.histograms;
  for (HistogramSample& now : gains) {
    const auto before = std::ranges::find(first_.histograms, now.name, &HistogramSample::name);
    if (before == first_.histograms.end() || before->counts.size() != now.counts.size()) continue;
    now.sum_ns = gain(before->sum_ns, now.sum_ns);
    std::ranges::transform(before->counts, now.counts, now.counts.begin(), gain);
  }
  return gains;
}

Rates Period::rates_of(const TrafficSample* before, const TrafficSample& now) const {
  const auto rate_of = [&](std::uint64_t TrafficSample::* total) {
    return static_cast<double>(gain(before == nullptr ? 0 : before->*total, now.*total)) /
           seconds();
  };
  return {rate_of(&TrafficSample::bytes_sent), rate_of(&TrafficSample::bytes_received),
          rate_of(&TrafficSample::requests)};
}

std::vector<PeerActivity> Period::activities() const {
  std::vector<PeerActivity> all;
  for (const PeerSample& peer : last_.peers) {
    const PeerSample* const before = first_.find_peer(peer.name);
    const std::uint64_t waited_ns =
        gain(before == nullptr ? 0 : before->total_wait_ns, peer.total_wait_ns);
    all.push_back({&peer, rates_of(before, peer),
                   static_cast<double>(waited_ns) / kNanosecondsPerSecond / seconds()});
  }
  return all;
}

std::vector<HostActivity> Period::busiest_hosts(std::size_t count, Order order) const {
  std::vector<HostActivity> all;
  for (const HostSample& host : last_.hosts) {
    all.push_back({&host, rates_of(first_.find_host(host.name), host)});
  }
  return leaders(std::move(all), count, business_in(order));
}

std::vector<PeerActivity> Period::busiest(std::size_t count, Order order) const {
  return leaders(activities(), count, business_in(order));
}

std::vector<PeerActivity> Period::most_stalled(std::size_t count) const {
  std::vector<PeerActivity> stalled = activities();
  const auto held = [](const PeerActivity& a) {
    return a.peer->held_by_us || a.peer->holds_us || a.peer->paused();
  };
  std::erase_if(stalled,
                [&](const PeerActivity& a) { return a.waiting_share < kNotableShare && !held(a); });
  return leaders(std::move(stalled), count,
                 [&](const PeerActivity& a) { return held(a) ? 1.0 : a.waiting_share; });
}

std::vector<double> Period::rail_shares(const PeerSample& peer) const {
  const PeerSample* const before = first_.find_peer(peer.name);
  std::vector<double> shares;
  for (const RailSample& rail : peer.rails) {
    const bool is_new = before == nullptr || before->place_of(rail) == before->rails.size();
    shares.push_back(static_cast<double>(
        gain(is_new ? 0 : before->rails[before->place_of(rail)].bytes(), rail.bytes())));
  }
  const double sum = std::max(1.0, std::reduce(shares.begin(), shares.end()));
  for (double& share : shares) share /= sum;
  return shares;
}

std::vector<Obstacle> Period::obstacles() const {
  std::vector<Obstacle> found;
  const auto paused = std::ranges::count_if(last_.peers, &PeerSample::paused);
  if (const std::uint64_t lost = growth("lost_links"); lost > 0 || paused > 0) {
    found.push_back(
        {"resume",
         text("links were lost {} times, and {} peers wait for a new one now", lost, paused),
         "the log gives the causes; look at ports, cables and switches"});
  }
  if (const std::uint64_t waits = growth("memory_waits"); waits > 0) {
    found.push_back(
        {"memory",
         text("transfers waited {} times, with {} of {} pinned", waits,
              size_text(last_.value("pinned_bytes")), size_text(last_.value("pinned_limit_bytes"))),
         kRaiseLockLimit});
  }
  // A full share keeps any wire busy, so waiting for that one only shows a deep queue.
  const std::size_t share = share_under(last_.value("pinned_limit_bytes"));
  if (const std::uint64_t waits = growth("share_waits");
      waits > 0 && share < share_under(SIZE_MAX)) {
    found.push_back(
        {"memory_share",
         text("transfers waited {} times, as one peer may pin only {}", waits, size_text(share)),
         kRaiseLockLimit});
  }
  const auto held = std::ranges::count_if(last_.peers, &PeerSample::held_by_us);
  if (const std::uint64_t holds = growth("holds"); holds > 0 || held > 0) {
    found.push_back({"backlog",
                     text("{} of messages lie untaken; peers were held {} times, and {} are now",
                          size_text(last_.value("backlog_bytes")), holds, held),
                     "this program is slow to take them; see what it is busy with, or raise "
                     "unexpected_limit and unclaimed_limit"});
  }
  if (const auto holders = std::ranges::count_if(last_.peers, &PeerSample::holds_us); holders > 0) {
    found.push_back({"peer_backlog", text("{} peers have asked for a pause", holders),
                     "they are slow to take their messages; run `sluice stat` there"});
  }

  std::array budgets = kLinkBudgets;
  std::ranges::sort(budgets, std::greater{},
                    [&](const LinkBudget& budget) { return growth(budget.counter); });
  for (const LinkBudget& budget : budgets) {
    const double links = rate(budget.counter) / kNanosecondsPerSecond;
    if (links < kNotableShare) break;
    found.push_back(
        {budget.name, text("{:.2f} connections were waiting, on average", links), budget.advice});
  }
  return found;
}

}  // namespace sluice::cli::stat
