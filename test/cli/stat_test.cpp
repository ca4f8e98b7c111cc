#include <gmock/gmock.h>
#include <unistd.h>

#include <mutex>
#include <sstream>

#include "cli/child.hpp"
#include "cli/stat/faults.hpp"
#include "cli/stat/formats.hpp"
#include "cli/stat/processes.hpp"
#include "connect/control_thread.hpp"
#include "connect/transports.hpp"

namespace sluice::cli::stat {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

Sample sample_at(int second, const std::string& records) {
  return parse_snapshot(text("sluice\t1.0\tib\t{}000000000\n{}end\n", second, records)).value();
}

std::string total_of(const char* name, std::uint64_t value) {
  return text("counter\t{}\ttotal\t{}\thelp\n", name, value);
}

std::string peer_of(const std::string& name, int sent, int waited_ns = 0, bool held = false) {
  return text("peer\t{}\tmlx5_0\tnative\t{}\t0\t1\t4\t-1\tnothing\t0\t{}\t{:d}\t0\n", name, sent,
              waited_ns, held);
}

auto is_budget(const char* name) { return Field(&Obstacle::budget, name); }

TEST(Snapshot, CutOrGarbledIsRefused) {
  const std::string whole = "sluice\t1.0\tib\t5\n" + peer_of("a", 1) + "end\n";
  ASSERT_TRUE(parse_snapshot(whole));
  for (std::size_t length = 0; length < whole.size(); ++length) {
    EXPECT_FALSE(parse_snapshot(whole.substr(0, length))) << length;
  }
  EXPECT_FALSE(parse_snapshot("sluice\t1.0\tib\t5x\nend\n"));
  EXPECT_FALSE(parse_snapshot("sluice\t1.0\tib\t5\ncounter\ta{b}\ttotal\t1\thelp\nend\n"));
}

TEST(Snapshot, WhatALaterReleaseAddsIsSkipped) {
  EXPECT_EQ(sample_at(1, "novelty\t1\ncounter\tnew\ttotal\t7\thelp\tmore\n").value("new"), 7U);
}

TEST(Snapshot, ConnectionsToOneAddressAreOnePeer) {
  const Sample sample = sample_at(1, peer_of("b", 10) + peer_of("a", 1) + peer_of("b", 5));
  ASSERT_EQ(sample.peers.size(), 2U);
  EXPECT_EQ(sample.find_peer("b")->bytes_sent, 15U);
}

TEST(Period, RatesAreOverThePeriodOrElseSinceTheStart) {
  const Sample early = sample_at(8, total_of("bytes_sent", 100));
  const Sample late = sample_at(10, total_of("bytes_sent", 500));
  EXPECT_DOUBLE_EQ(Period({early}, late).rate("bytes_sent"), 200);
  EXPECT_DOUBLE_EQ(Period({}, late).rate("bytes_sent"), 50);
  EXPECT_DOUBLE_EQ(Period({late}, early).rate("bytes_sent"), 12.5) << "it was restarted";
}

TEST(Period, RanksPeersByThePeriodAlone) {
  const Period period{{sample_at(1, peer_of("old", 1000, 900'000'000) + peer_of("new", 0))},
                      sample_at(2, peer_of("old", 1001, 900'000'001) + peer_of("new", 50, 5e8))};
  EXPECT_EQ(period.busiest(1, Order::bytes).at(0).peer->name, "new");
  ASSERT_EQ(period.most_stalled(5).size(), 1U);
  EXPECT_DOUBLE_EQ(period.most_stalled(5).front().waiting_share, 0.5);
}

TEST(Period, NamesTheBudgetsThatWereWaitedForLongestFirst) {
  const Sample waited = sample_at(
      1, total_of("window_wait_ns", 200'000'000) + total_of("credit_wait_ns", 900'000'000) +
             total_of("bulk_wait_ns", 1000) + total_of("memory_waits", 3));
  EXPECT_THAT(Period({}, waited).obstacles(),
              ElementsAre(is_budget("memory"), is_budget("credits"), is_budget("window")));

  Sample rested = waited;
  rested.uptime_ns *= 2;
  EXPECT_THAT(Period({waited}, rested).obstacles(), IsEmpty());
  EXPECT_THAT(Period({}, sample_at(1, peer_of("a", 0, 0, true))).obstacles(),
              ElementsAre(is_budget("backlog")));
}

TEST(Period, APeersShareIsNamedOnlyIfALowLimitHasShrunkIt) {
  const auto obstacles_under = [](std::uint64_t limit) {
    return Period{{},
                  sample_at(1, total_of("share_waits", 9) + total_of("pinned_limit_bytes", limit))}
        .obstacles();
  };
  EXPECT_THAT(obstacles_under(6 * kMiB), ElementsAre(is_budget("memory_share")));
  EXPECT_THAT(obstacles_under(kGiB), IsEmpty());
}

TEST(Formats, APausedPeerIsStalledAndWaitsToResume) {
  const std::string paused = "peer\ta\tmlx5_0\tnative\t9\t0\t0\t0\t0\tresume\t0\t0\t0\t0\n";
  const Period period{{sample_at(1, peer_of("a", 9, 5000) + total_of("lost_links", 1))},
                      sample_at(2, paused + total_of("lost_links", 1))};
  EXPECT_THAT(period.obstacles(), ElementsAre(is_budget("resume")));
  EXPECT_THAT(to_page(period, {}), testing::ContainsRegex("Most stalled.*\n  a .* 0%  resume\n"));
  EXPECT_THAT(to_page(period, {}), HasSubstr("links lost 1, resumed 0"));
}

TEST(Period, ALinkThatWasLostIsNamedForThatPeriodOnly) {
  const Sample resumed = sample_at(1, peer_of("a", 9) + total_of("lost_links", 1));
  EXPECT_THAT(Period({}, resumed).obstacles(), ElementsAre(is_budget("resume")));
  Sample later = resumed;
  later.uptime_ns *= 2;
  EXPECT_THAT(Period({resumed}, later).obstacles(), IsEmpty());
}

TEST(Formats, APeersTextStaysText) {
  const std::vector periods{Period{{}, sample_at(1, peer_of("a\"} 1\\\033[2J\xff", 7))}};
  EXPECT_THAT(to_page(periods.front(), {}), HasSubstr(R"(a"} 1\?[2J?)"));
  EXPECT_THAT(to_json(periods, {}, {}), HasSubstr(R"("name":"a\"} 1\\?[2J?")"));
  EXPECT_THAT(to_prometheus(periods, {}, {}),
              HasSubstr(R"(peer="a\"} 1\\?[2J?",dialect="native"} 7)"));
}

TEST(Formats, PrometheusHasSecondsAndOneHeadingForAllProcesses) {
  std::vector<Period> periods;
  for (const pid_t pid : {1, 2}) {
    Sample sample = sample_at(1, total_of("window_wait_ns", 1'000'000'042));
    sample.pid = pid;
    periods.emplace_back(std::vector<Sample>{}, sample);
  }
  EXPECT_THAT(to_prometheus(periods, {}, {.peers = 0}),
              HasSubstr(R"(# TYPE sluice_window_wait_seconds_total counter
sluice_window_wait_seconds_total{pid="1",program="",scheme="ib"} 1.000000042
sluice_window_wait_seconds_total{pid="2",program="",scheme="ib"} 1.000000042
)"));
  EXPECT_THAT(to_overview(periods), HasSubstr("window\n"));
}

TEST(Period, TheMostRequestsNeedNotBeTheMostBytes) {
  const auto at = [](int second) {
    return sample_at(second, text("host\twriter\t1\t0\t{}\t{}\nhost\tflooder\t0\t0\t{}\t{}\n",
                                  9000 * second, second, 100 * second, 50 * second));
  };
  const Period period{{at(1)}, at(3)};
  EXPECT_EQ(period.busiest_hosts(1, Order::bytes).at(0).name(), "writer");
  EXPECT_THAT(to_page(period, {.hosts = 1}),
              testing::ContainsRegex("\nHosts .*\n  flooder +50/s [^\n]*\n$"));
}

TEST(Faults, WhatHasNeverWorkedOrIsYoungIsNone) {
  EXPECT_THAT(faults_of(sample_at(
                  1, peer_of("a", 1) + "port\tp\tup\nport\tq\tunused\nrail\ta\tp\tz\tdown\t0\t0\t0"
                                       "\tno route\noldest\ta\treceive\tmessage\t8000000000\n")),
              IsEmpty());
}

TEST(Faults, EachNamesItsCulpritInEveryFormat) {
  const std::vector periods{Period{
      {},
      sample_at(99, peer_of("a", 1) +
                        "peer\tb\tmlx5_"
                        "0\tstock\t9\t0\t0\t0\t0\tresume\t0\t0\t0\t0\nport\tq\tdown\nrail\ta\tq\tz"
                        "\tdown\t0\t0\t1\tcut\noldest\tc\treceive\tmessage\t12000000000\n")}};
  for (const std::string& shown :
       {to_page(periods.front(), {.peers = 0}), to_json(periods, {}, {.peers = 0})}) {
    for (const char* evidence : {"down: q", "lost: q to z of a", "waiting for a new link: b",
                                 "a receive from c has been open for 12"}) {
      EXPECT_THAT(shown, HasSubstr(evidence));
    }
  }
  EXPECT_THAT(to_overview(periods), HasSubstr("port\n"));
  for (const char* series :
       {R"(sluice_port_up\{[^}]*port="q"\} 0)", R"(sluice_lost_rails\{[^}]*\} 1)",
        R"(sluice_resuming_peers\{[^}]*\} 1)", R"(sluice_stock_peers\{[^}]*\} 1)",
        R"(sluice_oldest_operation_seconds\{[^}]*peer="c",waits_for="message"\} 12\.)"}) {
    EXPECT_THAT(to_prometheus(periods, {}, {.peers = 0}), testing::ContainsRegex(series));
  }
}

TEST(Times, AreOfThePeriodOnAPageAndCumulativeForPrometheus) {
  const auto sample_at = [](int second, const char* sum_and_counts) {
    return parse_snapshot(text("sluice\t9\tib\t{}000000000\nhistogram\tanswer\tHelp\t{}\nend\n",
                               second, sum_and_counts))
        .value();
  };
  const Sample last = sample_at(2, "305000\t1000\t5 98 1 1");
  const std::array periods{Period{{sample_at(1, "5000\t1000\t5 0 0 0")}, last}};
  EXPECT_THAT(to_page(periods[0], {}),
              testing::ContainsRegex("answer +100 +3 us +2 us +4 us +longer"));
  EXPECT_THAT(to_prometheus(periods, {}, {}),
              AllOf(HasSubstr("le=\"0.000002000\"} 103\n"), HasSubstr("le=\"+Inf\"} 105\n"),
                    HasSubstr("\"ib\"} 0.000305000\n")));
}

TEST(Faults, ARefusalOverAKeyStandsForAMinute) {
  const auto faults_after = [](int seconds) {
    return faults_of(
        parse_snapshot(
            text("sluice\t9\tib\t1\nrefusal\t10.0.0.7\t{}000000000\tno key\nend\n", seconds))
            .value());
  };
  EXPECT_THAT(faults_after(59).at(0).evidence, AllOf(HasSubstr("10.0.0.7"), HasSubstr("no key")));
  EXPECT_TRUE(faults_after(61).empty());
}

TEST(Processes, AreFoundByTheirSocketsNames) {
  std::istringstream sockets{
      "Num RefCount Protocol Flags Type St Inode Path\n"
      "0: 2 0 10000 1 01 11 @sluice/70/ib\n0: 2 0 10000 1 01 12 @sluice/70/rdma\n"
      "0: 2 0 10000 1 01 13 @sluice/8/ib\n0: 2 0 10000 1 01 14 /run/sluice/9/ib\n"
      "0: 2 0 10000 1 01 15 @sluice/x/ib\n0: 2 0 10000 1 01 16 @sluice/0/ib\n"};
  EXPECT_THAT(listed_processes(sockets), ElementsAre(8, 70));
}

// An engine that has opened no device, with its status socket.
class Served : public testing::Test {
 protected:
  void SetUp() override {
    const std::scoped_lock lock{shared_};
    ASSERT_TRUE(shared_.open_descriptors());
    control_ = connect::ControlThread::create(shared_, connect::make_tcp_transport).value();
    ASSERT_TRUE(control_->open_services("ib"));
    shared_.engine().runtime().counters[Counter::refusals] = 42;
  }
  void TearDown() override {
    if (running_) control_->stop();
  }

  void start() {
    const std::scoped_lock lock{shared_};
    running_ = control_->start().has_value();
  }

  static Descriptor call(pid_t pid, connect::Service service = connect::Service::status) {
    Descriptor reader{socket(AF_UNIX, SOCK_STREAM, 0)};
    const connect::ServiceAddress address{pid, "ib", service};
    return ::connect(reader.number(), address.raw(), address.size()) == 0 ? std::move(reader)
                                                                          : Descriptor{};
  }

  static std::string in_force(std::string_view key) {
    const std::vector<OptionSample> options = sample_process(getpid()).value().at(0).options;
    const auto found = std::ranges::find(options, key, &OptionSample::key);
    return found == options.end() ? "no such option" : found->value;
  }

  SteadyClock clock_;
  progress::SharedEngine shared_{clock_, Options::defaults(), [](LogLevel, std::string_view) {}};
  std::unique_ptr<connect::ControlThread> control_;
  bool running_ = false;
};

TEST_F(Served, ReadersThatLeaveOrNeverReadHoldNobodyUp) {
  ASSERT_TRUE(call(getpid()));
  const Descriptor idle = call(getpid());
  start();
  const auto samples = sample_process(getpid());
  ASSERT_TRUE(samples) << samples.error().message;
  EXPECT_EQ(samples->at(0).value("refusals"), 42U);
  EXPECT_EQ(samples->at(0).counters.size(), kCounterCount);
}

TEST_F(Served, TheNameGoesWithTheEngine) {
  control_.reset();
  EXPECT_FALSE(call(getpid()));
}

TEST_F(Served, AnotherUserGetsNoByte) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  constexpr uid_t kNobody = 65534;
  Child stranger{[owner = getpid()]() -> int {
    char byte = 0;
    if (setuid(kNobody) != 0) _exit(2);
    _exit(read(call(owner).number(), &byte, 1) == 0 ? 0 : 1);
  }};
  start();
  EXPECT_EQ(stranger.wait().describe(), "exited with status 0");
}

TEST_F(Served, AnotherUserChangesNothing) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  constexpr uid_t kNobody = 65534;
  Child stranger{[owner = getpid()]() -> int {
    constexpr std::string_view kRequest = "keep\nlog=off\n";
    if (setuid(kNobody) != 0) _exit(2);
    const Descriptor socket = call(owner, connect::Service::changes);
    send(socket.number(), kRequest.data(), kRequest.size(), MSG_NOSIGNAL);
    shutdown(socket.number(), SHUT_WR);
    char byte = 0;
    _exit(socket && read(socket.number(), &byte, 1) <= 0 ? 0 : 1);
  }};
  start();
  EXPECT_EQ(stranger.wait().describe(), "exited with status 0");
  EXPECT_EQ(in_force("log"), "warning");
}

TEST_F(Served, AChangeIsMadeWholeOrNotAtAll) {
  start();
  const auto answer_to = [](std::string_view request) {
    return send_change(getpid(), "ib", request).value_or("an error");
  };
  EXPECT_EQ(answer_to("keep\nlog=info allow=10.0.0.0/1"), "");
  EXPECT_EQ(answer_to("log=info\n"), "");
  EXPECT_THAT(answer_to("keep\nlog=info,send_window=3\n"),
              HasSubstr("send_window needs a restart"));
  EXPECT_THAT(answer_to("keep\nlog=info,key_file=/none\n"),
              HasSubstr("refused\tthe key file /none"));
  EXPECT_EQ(in_force("log") + in_force("allow"), "warning");
  EXPECT_EQ(answer_to("keep\nlog=info,allow=10.*,send_window=64\n"), "done\t0\n");
  EXPECT_EQ(in_force("log") + in_force("allow"), "info10.0.0.0/8");
}

TEST_F(Served, ANameThatAnotherProcessHoldsIsNotBelieved) {
  const Descriptor held{socket(AF_UNIX, SOCK_STREAM, 0)};
  const pid_t nobodys = (1 << 23) + getpid();  // Above every pid.
  const connect::ServiceAddress address{nobodys, "ib", connect::Service::status};
  ASSERT_EQ(bind(held.number(), address.raw(), address.size()), 0);
  ASSERT_EQ(listen(held.number(), 1), 0);
  EXPECT_THAT(sample_process(nobodys).error().message, HasSubstr("another process holds"));
}

}  // namespace
}  // namespace sluice::cli::stat
