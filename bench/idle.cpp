// idle ADDRESS ROUNDS: what a server costs while it has nothing to do, and calls BMI every 10 ms as
// OrangeFS does. It takes short turns with loops that do less, since the cost of a wake-up drifts,
// and prints each turn's processor time for one nap.
#include <fmt/format.h>
#include <poll.h>

#include <cstdio>
#include <ctime>
#include <string>
#include <vector>

#include "bench/least_method.hpp"
#include "bench/loopback.hpp"
#include "cli/units.hpp"

namespace sluice::bench {
namespace {

using soft::test::check;

constexpr int kIdleMs = 10;
constexpr int kNapsInTurn = 10;

double microseconds_on(clockid_t clock) {
  timespec time{};
  check(clock_gettime(clock, &time) == 0, "clock_gettime");
  return (1e6 * static_cast<double>(time.tv_sec)) + (static_cast<double>(time.tv_nsec) / 1e3);
}

double time_of_other_threads() {
  return microseconds_on(CLOCK_PROCESS_CPUTIME_ID) - microseconds_on(CLOCK_THREAD_CPUTIME_ID);
}

// OrangeFS's core begins with calls that do not sleep.
void warm_up(auto&& nap) {
  for (cli::Duration took{}; took < std::chrono::milliseconds{kIdleMs};) {
    const cli::Clock::time_point began = cli::Clock::now();
    nap();
    took = cli::Clock::now() - began;
  }
}

double cost_of(auto&& nap) {
  warm_up(nap);
  const double before = microseconds_on(CLOCK_THREAD_CPUTIME_ID);
  for (int count = 0; count < kNapsInTurn; ++count) nap();
  return (microseconds_on(CLOCK_THREAD_CPUTIME_ID) - before) / kNapsInTurn;
}

void take_turns(const std::string& address, int rounds) {
  const cli::Session session{cli::Role::server, address};
  const cli::Context context;
  LeastMethod least;
  const auto serve = [&] {
    check(take_reports(context.id(), kIdleMs) == 0, "an idle BMI_testcontext");
    BMI_unexpected_info request{};
    int count = 0;
    check(BMI_testunexpected(1, &count, &request, 0) == 0, "an idle BMI_testunexpected");
  };

  const cli::Clock::time_point began = cli::Clock::now();
  const double others_before = time_of_other_threads();
  for (int round = 0; round < rounds; ++round) {
    fmt::print("bare\t{}\n", cost_of([] { poll(nullptr, 0, kIdleMs); }));
    fmt::print("server\t{}\n", cost_of(serve));
    if (!LeastMethod::can_stand_in()) continue;
    const LeastMethod::StandingIn standing_in{least};
    fmt::print("least\t{}\n", cost_of(serve));
  }
  const double naps = 1000 * cli::to_seconds(cli::Clock::now() - began) / kIdleMs;
  fmt::print("other threads\t{}\n", (time_of_other_threads() - others_before) / naps);
}

}  // namespace
}  // namespace sluice::bench

int main(int count, char** given) try {
  const std::vector<std::string> words{given + 1, given + count};
  if (words.size() != 2) throw sluice::cli::Failure("usage: idle ADDRESS ROUNDS");
  sluice::bench::take_turns(words[0], std::stoi(words[1]));
} catch (const std::exception& thrown) {
  static_cast<void>(std::fprintf(stderr, "idle: %s\n", thrown.what()));
  return 1;
}
