// test/simulate: runs seeds, and says what they reached. doc/simulation.md is its manual.
#include <malloc.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <span>
#include <string_view>
#include <vector>

#include "base/ip_address.hpp"
#include "base/text.hpp"
#include "test/simulation/scenario.hpp"

namespace sluice::simulation {
namespace {

constexpr const char* kUsage =
    "usage: ./dev simulate [--asan] [COUNT [FIRST_SEED]]   run COUNT seeds, by default 10000\n"
    "       ./dev simulate [--asan] --seed N               run one seed, and trace it\n";
constexpr std::uint64_t kMostFailures = 10;
constexpr std::uint64_t kSeedsBetweenLines = 10'000;

void print(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

std::string replay_command(std::uint64_t seed) {
  return text("  replay: ./dev simulate --seed {}", seed);
}

// Made ready before each run, since a signal handler may not format.
std::string last_words;

void on_crash(int signal) {
  std::ignore = write(STDOUT_FILENO, last_words.data(), last_words.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// The alarm ends a loop inside the engine, which no check between steps can see.
Verdict run_guarded(std::uint64_t seed, bool tracing) {
  last_words = text("seed {}: crashed or hung\n{}\n", seed, replay_command(seed));
  alarm(120);
  Verdict verdict = simulate(seed, tracing);
  if (!verdict.violation.empty()) {
    print(text("seed {}: {}\n{}", seed, verdict.violation, replay_command(seed)));
  }
  return verdict;
}

int run_many(std::uint64_t count, std::uint64_t first) {
  std::array<std::uint64_t, kMarks.size()> reached{};
  Verdict sum;
  std::uint64_t runs = 0;
  std::uint64_t failures = 0;
  while (runs < count && failures < kMostFailures) {
    const Verdict verdict = run_guarded(first + runs, false);
    failures += verdict.violation.empty() ? 0 : 1;
    sum.operations += verdict.operations;
    sum.steps += verdict.steps;
    for (std::size_t i = 0; i < reached.size(); ++i) reached[i] += verdict.coverage.reached(i);
    if (++runs % kSeedsBetweenLines == 0 && runs < count) print(text("{} seeds", runs));
  }
  for (std::size_t i = 0; failures == 0 && i < reached.size(); ++i) {
    print(text("{:>9}  {}", reached[i], kMarks[i]));
  }
  print(text("{} seeds from {}, {} operations, {} steps: {} failed", runs, first, sum.operations,
             sum.steps, failures));
  return failures == 0 ? 0 : 1;
}

int run(std::span<char*> words) {
  const bool single = !words.empty() && words.front() == std::string_view{"--seed"};
  std::vector<std::uint64_t> numbers;
  for (const char* word : words.subspan(single ? 1 : 0)) {
    numbers.push_back(parse_decimal(word, INT64_MAX).value_or(0));
  }
  if (std::ranges::count(numbers, 0) > 0 || (single ? numbers.size() != 1 : numbers.size() > 2)) {
    std::fputs(kUsage, stderr);
    return 2;
  }
  if (!single)
    return run_many(numbers.empty() ? 10'000 : numbers[0], numbers.size() < 2 ? 1 : numbers[1]);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  if (!run_guarded(numbers[0], true).violation.empty()) return 1;
  print(text("seed {} has passed", numbers[0]));
  return 0;
}

}  // namespace
}  // namespace sluice::simulation

int main(int count, char** words) {
  // Each run would otherwise fault in the memory that the one before gave back.
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  for (const int signal : {SIGABRT, SIGALRM, SIGBUS, SIGSEGV}) {
    std::signal(signal, sluice::simulation::on_crash);
  }
  return sluice::simulation::run({words + 1, words + count});
}
