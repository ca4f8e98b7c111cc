// The formats for people.
#include <algorithm>
#include <cmath>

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
  std::string lines;
  for (const Obstacle& obstacle : period.obstacles()) {
    lines += text("  {}: {}\n    {}\n", obstacle.budget, obstacle.evidence, obstacle.advice);
  }
  if (!lines.empty()) return "\nTransfers wait for\n" + lines;
  return "\nNo budget holds transfers back here. If they are slow, look at the other end.\n";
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
  for (const auto& [peer, sent, received, waiting_share] : rows) {
    table += text(kRow, "  " + peer->name, width, peer->dialect, bytes_per_second(sent),
                  bytes_per_second(received), text("{}/{}", peer->outstanding, peer->window),
                  peer->credits, text("{:.0f}%", 100 * waiting_share), present_state(*peer));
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

}  // namespace

std::string to_page(const Period& period, std::size_t most_peers) {
  const Sample& now = period.last();
  const std::vector<PeerActivity> busiest = period.busiest(most_peers);
  return text("{} ({}), {}://, Sluice {}, up {}; over the last {:.1f} s\n", now.program, now.pid,
              now.scheme, now.release, time_text(now.uptime_ns), period.seconds()) +
         summary_lines(period) + verdict_lines(period) + peer_table("Busiest", busiest) +
         peer_table("Most stalled", period.most_stalled(most_peers)) + rail_table(period, busiest);
}

std::string to_overview(std::span<const Period> periods) {
  constexpr std::string_view kRow = "{:>8} {:<15} {:<6} {:>6} {:>12} {:>12} {:>10} {:>6}  {}\n";
  std::string table = text(kRow, "pid", "program", "scheme", "peers", "sent", "received", "pinned",
                           "errors", "waits for");
  for (const Period& period : periods) {
    const Sample& now = period.last();
    const std::vector<Obstacle> obstacles = period.obstacles();
    table += text(kRow, now.pid, now.program, now.scheme, now.value("peers"),
                  bytes_per_second(period.rate("bytes_sent")),
                  bytes_per_second(period.rate("bytes_received")),
                  format_bytes(now.value("pinned_bytes")), now.value("failed_operations"),
                  obstacles.empty() ? "-" : obstacles.front().budget);
  }
  return table;
}

}  // namespace sluice::cli::stat
