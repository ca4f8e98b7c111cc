// The formats for people.
#include <algorithm>
#include <cmath>

#include "cli/stat/faults.hpp"
#include "cli/stat/formats.hpp"
#include "cli/units.hpp"

namespace sluice::cli::stat {
namespace {

std::uint64_t rounded(double value) { return static_cast<std::uint64_t>(std::round(value)); }
std::string bytes_per_second(double rate) { return format_bytes(rounded(rate)) + "/s"; }
std::string time_text(std::uint64_t ns) { return format_duration(Duration{ns}); }

std::string traffic_line(const Period& period, std::string_view way) {
  const std::string bytes = text("bytes_{}", way);
  const std::string messages = text("messages_{}", way);
  return text("  {:<10}{} in {} messages/s ({} in all)\n", way,
              bytes_per_second(period.rate(bytes)), format_count(rounded(period.rate(messages))),
              format_bytes(period.last().value(bytes)));
}

std::string summary_lines(const Period& period) {
  const Sample& now = period.last();
  const auto count = [&](const char* counter) { return format_count(now.value(counter)); };
  const auto with_news = [&](const char* counter) {
    const std::uint64_t news = period.growth(counter);
    return count(counter) + (news == 0 ? "" : text(" (+{})", format_count(news)));
  };
  std::uint64_t outstanding = 0;
  std::uint64_t slots = 0;
  for (const PeerSample& peer : now.peers) {
    outstanding += peer.outstanding;
    slots += peer.window;
  }
  std::uint64_t waited_ns = 0;
  for (const CounterSample& counter : now.counters) {
    if (counter.name.ends_with("_wait_ns")) waited_ns += period.growth(counter.name);
  }
  return traffic_line(period, "sent") + traffic_line(period, "received") +
         text("  window    {} of {} slots in use, at most {} on one link; {} operations open\n",
              outstanding, slots, count("peak_window"), count("open_operations")) +
         text("  deferred  {} of {} work requests; links waited {}\n",
              format_count(period.growth("deferred_posts")),
              format_count(period.growth("work_requests")), time_text(waited_ns)) +
         text(
             "  stalls    refusals {}, credit stalls {}, memory waits {}, share waits {}, holds "
             "{}\n",
             with_news("refusals"), with_news("credit_stalls"), with_news("memory_waits"),
             with_news("share_waits"), with_news("holds")) +
         text("  memory    {} pinned of {}; {} of messages not yet taken\n",
              format_bytes(now.value("pinned_bytes")),
              format_bytes(now.value("pinned_limit_bytes")),
              format_bytes(now.value("backlog_bytes"))) +
         text("  peers     {} now; connects {}, reconnects {}, refused {}\n", count("peers"),
              with_news("connects"), with_news("reconnects"), with_news("refused_peers")) +
         text("  errors    operations {}, links {}, adapters {}\n", with_news("failed_operations"),
              with_news("link_failures"), with_news("adapter_failures")) +
         text("  resumes   links lost {}, resumed {}, messages sent again {}; {} kept for that\n",
              with_news("lost_links"), with_news("resumes"), with_news("replayed_messages"),
              format_bytes(now.value("kept_bytes")));
}

std::string verdict_lines(const Period& period) {
  const auto section = [](std::string_view title, const auto& entries) {
    std::string lines = entries.empty() ? "" : text("\n{}\n", title);
    for (const auto& [name, evidence, advice] : entries) {
      lines += text("  {}: {}\n    {}\n", name, evidence, advice);
    }
    return lines;
  };
  std::string lines = section("Faults", faults_of(period.last())) +
                      section("Transfers wait for", period.obstacles());
  if (!lines.empty()) return lines;
  return "\nNo budget holds transfers back here. If they are slow, look at the other end.\n";
}

std::string time_table(const Period& period) {
  constexpr std::string_view kRow = "{:<14} {:>11} {:>11} {:>11} {:>11} {:>11}\n";
  std::string rows;
  for (const HistogramSample& times : period.histograms()) {
    if (times.count() == 0) continue;
    const auto within = [&](double percent) {
      const auto bound = times.bound_ns(times.bucket_of(percent));
      return bound ? time_text(*bound) : "longer";
    };
    std::string name = "  " + times.name;
    std::ranges::replace(name, '_', ' ');
    rows += text(kRow, name, format_count(times.count()), time_text(times.sum_ns / times.count()),
                 within(50), within(99), within(100));
  }
  if (rows.empty()) return "";
  return "\n" + text(kRow, "Times", "count", "mean", "half within", "99% within", "slowest") + rows;
}

std::string present_state(const PeerSample& peer) {
  if (peer.paused()) return peer.waits_for;
  if (peer.holds_us) return "its backlog";
  if (peer.held_by_us) return "our backlog";
  if (peer.waits_for.empty()) return "-";
  return text("{}, {}", peer.waits_for, time_text(peer.present_wait_ns));
}

std::string peer_table(std::string_view title, const std::vector<PeerActivity>& rows) {
  if (rows.empty()) return "";
  std::size_t width = title.size();
  for (const PeerActivity& row : rows) width = std::max(width, row.peer->name.size() + 2);
  constexpr std::string_view kRow = "{:<{}} {:<7} {:>12} {:>12} {:>7} {:>7} {:>6}  {}\n";
  std::string table = "\n" + text(kRow, title, width, "dialect", "sent", "received", "window",
                                  "credits", "waited", "waits for");
  for (const auto& [peer, rates, waiting_share] : rows) {
    table += text(kRow, "  " + peer->name, width, peer->dialect, bytes_per_second(rates.sent),
                  bytes_per_second(rates.received), text("{}/{}", peer->outstanding, peer->window),
                  peer->credits, text("{:.0f}%", 100 * waiting_share), present_state(*peer));
  }
  return table;
}

std::string request_table(std::string_view title, const auto& rows) {
  if (rows.empty()) return "";
  std::size_t width = title.size();
  for (const auto& row : rows) width = std::max(width, row.name().size() + 2);
  constexpr std::string_view kRow = "{:<{}} {:>12} {:>12} {:>12}\n";
  std::string table = "\n" + text(kRow, title, width, "requests", "sent", "received");
  for (const auto& row : rows) {
    table += text(kRow, "  " + row.name(), width, format_count(rounded(row.rates.requests)) + "/s",
                  bytes_per_second(row.rates.sent), bytes_per_second(row.rates.received));
  }
  return table;
}

std::string rail_table(const Period& period, const std::vector<PeerActivity>& rows) {
  std::size_t width = 0;
  std::size_t ports_width = 0;
  const auto ports_of = [](const RailSample& rail) { return rail.port + " to " + rail.peer_port; };
  for (const PeerActivity& row : rows) {
    width = std::max(width, row.peer->name.size() + 2);
    for (const RailSample& rail : row.peer->rails)
      ports_width = std::max(ports_width, ports_of(rail).size());
  }
  if (ports_width == 0) return "";
  constexpr std::string_view kRow = "{:<{}} {:<{}} {:<7} {:>5} {:>9}{}\n";
  std::string table =
      "\n" + text(kRow, "Rails", width, "ports", ports_width, "state", "share", "failovers", "");
  for (const PeerActivity& row : rows) {
    const std::vector<double> shares = period.rail_shares(*row.peer);
    for (std::size_t i = 0; i < shares.size(); ++i) {
      const RailSample& rail = row.peer->rails[i];
      table += text(kRow, i == 0 ? "  " + row.peer->name : "", width, ports_of(rail), ports_width,
                    rail.state, text("{:.0f}%", 100 * shares[i]), rail.failovers,
                    rail.trouble.empty() ? "" : "  " + rail.trouble);
    }
  }
  return table;
}

std::string chief_trouble(const Period& period) {
  if (const auto faults = faults_of(period.last()); !faults.empty()) return faults.front().kind;
  const std::vector<Obstacle> obstacles = period.obstacles();
  return obstacles.empty() ? "-" : obstacles.front().budget;
}

}  // namespace

std::string to_page(const Period& period, const Listing& listing) {
  const Sample& now = period.last();
  const std::vector<PeerActivity> busiest = period.busiest(listing.peers, listing.peer_order);
  const std::string peers = listing.peer_order == Order::bytes
                                ? peer_table("Busiest", busiest)
                                : request_table("Most requests", busiest);
  const std::string hosts =
      request_table("Hosts", period.busiest_hosts(listing.hosts, listing.host_order));
  return text("{} ({}), {}://, Sluice {}, up {}; over the last {:.1f} s\n", now.program, now.pid,
              now.scheme, now.release, time_text(now.uptime_ns), period.seconds()) +
         summary_lines(period) + verdict_lines(period) + time_table(period) + peers +
         peer_table("Most stalled", period.most_stalled(listing.peers)) +
         rail_table(period, busiest) + hosts;
}

std::string to_overview(std::span<const Period> periods) {
  constexpr std::string_view kRow = "{:>8} {:<15} {:<6} {:>6} {:>12} {:>12} {:>10} {:>6}  {}\n";
  std::string table = text(kRow, "pid", "program", "scheme", "peers", "sent", "received", "pinned",
                           "errors", "waits for");
  for (const Period& period : periods) {
    const Sample& now = period.last();
    table += text(kRow, now.pid, now.program, now.scheme, now.value("peers"),
                  bytes_per_second(period.rate("bytes_sent")),
                  bytes_per_second(period.rate("bytes_received")),
                  format_bytes(now.value("pinned_bytes")), now.value("failed_operations"),
                  chief_trouble(period));
  }
  return table;
}

}  // namespace sluice::cli::stat
