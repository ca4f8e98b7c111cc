// What a message costs: counts, which carry over to hardware, and times that mean something only
// beside one another.
#include <benchmark/benchmark.h>

#include <cstdio>
#include <fstream>
#include <string>

#include "bench/loopback.hpp"

namespace sluice::bench {
namespace {

constexpr std::size_t kBulkBytes = 256 * std::size_t{1024};

// Messages go to and fro, and these counters are reported for each.
void measure(benchmark::State& state, const Loopback& loopback, Ends ends, std::size_t bytes) {
  constexpr std::array kCounted{"work_requests", "doorbells", "completions", "registrations",
                                "copied_bytes"};
  const cli::Memory from{loopback.session(), BMI_PRE_ALLOC, bytes};
  const cli::Memory into{loopback.session(), BMI_PRE_ALLOC, bytes};
  const auto pass = [&] {
    loopback.pass_one_message(ends, from, into);
    std::swap(ends.near, ends.far);
  };
  for (int warming = 0; warming < 64; ++warming) pass();

  for (const char* name : kCounted) state.counters[name] = -static_cast<double>(counter(name));
  for ([[maybe_unused]] auto _ : state) pass();
  for (const char* name : kCounted) {
    state.counters[name] = {state.counters[name] + static_cast<double>(counter(name)),
                            benchmark::Counter::kAvgIterations};
  }
}

void small_message(benchmark::State& state) {
  Loopback loopback{listen_address()};
  const Ends ends = loopback.connect();

  const std::uint64_t pinned_before = counter("pinned_bytes");
  // Each connection is two peers here.
  for (std::int64_t peers = 0; peers < state.range(0); peers += 2) loopback.connect();
  state.counters["pinned_per_idle_peer"] =
      (static_cast<double>(counter("pinned_bytes")) - static_cast<double>(pinned_before)) /
      static_cast<double>(std::max<std::int64_t>(state.range(0), 1));

  const cli::Memory never_filled{loopback.session(), BMI_EXT_ALLOC, 8};
  for (bmi_msg_tag_t tag = 0; tag < state.range(1); ++tag) {
    loopback.receive(tag % 2 == 0 ? ends.near : ends.far, never_filled, tag);
  }
  measure(state, loopback, ends, 8);
}
BENCHMARK(small_message)
    ->ArgNames({"idle_peers", "unmatched"})
    ->Args({0, 0})
    ->Args({4096, 0})
    ->Args({0, 100'000})
    ->Iterations(20'000);

void request(benchmark::State& state) {
  Loopback loopback{listen_address()};
  Ends ends = loopback.connect();
  const cli::Memory from{loopback.session(), BMI_PRE_ALLOC, 8};
  for ([[maybe_unused]] auto _ : state) {
    loopback.pass_one_message_unexpected(ends, from);
    std::swap(ends.near, ends.far);
  }
}
BENCHMARK(request)->Iterations(20'000);

double bytes_mapped_from_devices() {
  double bytes = 0;
  std::ifstream maps{"/proc/self/maps"};
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/dev/infiniband/") == std::string::npos) continue;
    bytes += static_cast<double>(std::stoull(line.substr(line.find('-') + 1), nullptr, 16) -
                                 std::stoull(line, nullptr, 16));
  }
  return bytes;
}

// Only for a provider that maps its rings from the kernel, as Soft-RoCE's does.
void provider_rings(benchmark::State& state) {
  Loopback loopback{listen_address()};
  loopback.connect();
  const double before = bytes_mapped_from_devices();
  for ([[maybe_unused]] auto _ : state) loopback.connect();
  state.counters["bytes_per_peer"] = {(bytes_mapped_from_devices() - before) / 2,
                                      benchmark::Counter::kAvgIterations};
}
BENCHMARK(provider_rings)->Iterations(32);

void bulk_message(benchmark::State& state) {
  Loopback loopback{listen_address()};
  measure(state, loopback, loopback.connect(), kBulkBytes);
}
BENCHMARK(bulk_message)->Iterations(500);

}  // namespace
}  // namespace sluice::bench

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  if (argc != 2) throw sluice::cli::Failure("usage: costs [--benchmark_...] ib://127.0.0.1:PORT");
  sluice::bench::listen_address() = argv[1];
  return benchmark::RunSpecifiedBenchmarks() > 0 ? 0 : 1;
} catch (const std::exception& thrown) {
  std::fprintf(stderr, "costs: %s\n", thrown.what());
  return 1;
}
