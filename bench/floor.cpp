// floor ADDRESS ROUNDS server|client [TURN...]: races BMI against plain verbs, so that its figures
// have a floor to stand beside. The two ends use verbs and BMI in turns of a fraction of a second,
// which a drift in the machine's speed hardly parts. The standard input of each is a packet socket
// to the other. The client prints the figure of each turn, or of those that are named.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <span>
#include <string>
#include <vector>

#include "bench/least_method.hpp"
#include "bench/plain_verbs.hpp"
#include "cli/failure.hpp"
#include "cli/perf/exercise.hpp"

namespace sluice::bench {
namespace {

using cli::perf::Case;
using cli::perf::Trial;

constexpr int kIdleMs = 10;

Trial trial_of(Case which) {
  const bool small = which == Case::latency;
  Trial trial = cli::perf::standard_trial(which, small ? kSmallBytes : kTransferBytes);
  trial.iterations = small ? kRoundTrips : kTransfers;
  return trial;
}

// OrangeFS's client sends from its own memory, one message at a time.
Trial write_flow() {
  Trial trial = trial_of(Case::bandwidth);
  trial.send_depth = 1;
  trial.send_memory = BMI_EXT_ALLOC;
  return trial;
}

// The exercises of `sluice perf`.
class Bmi {
 public:
  Bmi(const soft::test::Partner& other, Role role, const std::string& address)
      : role_{role}, session_{role, address} {
    other.tell(true);
    check(other.hear<bool>(), "the other's start");
    if (role == Role::client) {
      cli::perf::Channel channel{context_, peer_, kIdleMs};
      channel.send_unexpected(note_);
      channel.finish_sends();
      return;
    }
    BMI_unexpected_info greeting{};
    for (int count = 0; count == 0;) {
      cli::check_bmi(BMI_testunexpected(1, &count, &greeting, kIdleMs), "BMI_testunexpected");
    }
    peer_ = greeting.addr;
    BMI_unexpected_free(peer_, greeting.buffer);
  }

  // A short run first brings back the pools, which may have been trimmed since the last turn.
  double measure(const Trial& trial, int idle_ms) {
    Trial brief = trial;
    brief.iterations = kOpenTransfers;
    run(brief, idle_ms);
    return run(trial, idle_ms);
  }

  double latency_of(LeastMethod& method) {
    const LeastMethod::StandingIn standing_in{method};
    const Trial trial = trial_of(Case::latency);
    cli::perf::Channel channel{context_, peer_, 0};
    cli::perf::Exercise exercise{session_, channel, trial, role_};
    exercise.run();
    return latency_us(exercise.take_round_trips());
  }

 private:
  double run(const Trial& trial, int idle_ms) {
    cli::perf::Channel channel{context_, peer_, idle_ms};
    cli::perf::Exercise exercise{session_, channel, trial, role_};
    if (role_ == Role::server) channel.send_note(note_);
    channel.receive_note(note_);
    const Clock::time_point start = Clock::now();
    if (role_ == Role::client) channel.send_note(note_);
    exercise.run();
    const double figure = trial.which == Case::latency ? latency_us(exercise.take_round_trips())
                                                       : bandwidth_since(start);
    // The stock method moves nothing between calls, so neither end leaves before the other is done.
    role_ == Role::server ? channel.send_note(note_) : channel.receive_note(note_);
    return figure;
  }

  Role role_;
  cli::Session session_;
  cli::Context context_;
  BMI_addr_t peer_ = session_.server();
  cli::perf::Buffer note_{session_, BMI_PRE_ALLOC, kSmallBytes};
};

void take_turns(const soft::test::Partner& other, Role role, const std::string& address, int rounds,
                std::span<const std::string> chosen) {
  PlainVerbs verbs{other, role};
  LeastMethod least;
  least.connect(other);
  Bmi bmi{other, role, address};
  const auto meet = [&] {
    other.tell(true);
    check(other.hear<bool>(), "the other's turn");
  };
  const auto turn = [&](const char* name, auto&& measure) {
    if (!chosen.empty() && std::ranges::count(chosen, name) == 0) return;
    meet();
    const double figure = measure();
    if (role == Role::client) fmt::print("{}\t{}\n", name, figure);
  };
  for (int round = 0; round < rounds; ++round) {
    turn("latency", [&] { return bmi.measure(trial_of(Case::latency), 0); });
    turn("raw latency", [&] { return verbs.latency(); });
    if (LeastMethod::can_stand_in())
      turn("latency of the least method", [&] { return bmi.latency_of(least); });
    turn("latency, waiting", [&] { return bmi.measure(trial_of(Case::latency), kIdleMs); });
    turn("bandwidth", [&] { return bmi.measure(trial_of(Case::bandwidth), 0); });
    turn("raw bandwidth", [&] { return verbs.bandwidth(); });
    turn("plain writes to a receiver that polls", [&] { return verbs.bandwidth_to_poller(); });
    turn("plain rendezvous", [&] { return verbs.rendezvous(); });
    turn("plain read flow", [&] { return verbs.flows(); });
    turn("read, waiting", [&] { return bmi.measure(trial_of(Case::read), kIdleMs); });
    turn("read", [&] { return bmi.measure(trial_of(Case::read), 0); });
    turn("plain write flow", [&] { return verbs.lone_transfers(); });
    turn("write, waiting", [&] { return bmi.measure(write_flow(), kIdleMs); });
  }
  meet();  // In some turns only one end works, and it needs the other's queue pair until it is
           // done.
}

}  // namespace
}  // namespace sluice::bench

int main(int count, char** given) try {
  using namespace sluice;
  const std::vector<std::string> words{given + 1, given + count};
  if (words.size() < 3) throw cli::Failure("usage: floor ADDRESS ROUNDS server|client [TURN...]");
  bench::take_turns(soft::test::Partner{STDIN_FILENO},
                    words[2] == "server" ? cli::Role::server : cli::Role::client, words[0],
                    std::stoi(words[1]), std::span{words}.subspan(3));
} catch (const std::exception& thrown) {
  static_cast<void>(std::fprintf(stderr, "floor: %s\n", thrown.what()));
  return 1;
}
