// The engine's inner structures. Compare cases within one run; `./dev bench` has the real thing.
#include <benchmark/benchmark.h>

#include <array>
#include <deque>

#include "link/send_window.hpp"
#include "protocol/match_table.hpp"
#include "wire/handshake.hpp"
#include "wire/message.hpp"

namespace sluice {
namespace {

// One request through a window of the given depth, which is kept full.
void window_post_and_retire(benchmark::State& state) {
  const auto depth = static_cast<std::uint32_t>(state.range(0));
  std::uint32_t proven = depth;
  link::SendWindow window{depth, proven};
  std::int64_t signals = 0;
  for ([[maybe_unused]] auto _ : state) {
    if (window.room() == 0) window.on_completed(window.sequence(0));
    const bool signalled = window.must_signal(1, window.unsignalled() + 1);
    window.on_posted(signalled);
    signals += signalled ? 1 : 0;
    benchmark::DoNotOptimize(window);
  }
  state.counters["signalled"] = {static_cast<double>(signals), benchmark::Counter::kAvgIterations};
}
BENCHMARK(window_post_and_retire)->Arg(1)->Arg(4)->Arg(64);

struct Receive {
  protocol::MatchHook<Receive> hook;
};

// One receive posted and matched beside others that never are, on as many tags as given.
void match_beside_unmatched(benchmark::State& state) {
  protocol::MatchTable<Receive, &Receive::hook> table;
  std::deque<Receive> unmatched(static_cast<std::size_t>(state.range(0)));
  const auto tags = static_cast<std::uint64_t>(state.range(1));
  std::uint64_t tag = 0;
  for (Receive& receive : unmatched) table.push(receive, tag++ % tags);
  Receive wanted;
  for ([[maybe_unused]] auto _ : state) {
    table.push(wanted, ++tag);
    benchmark::DoNotOptimize(table.take(tag));
  }
}
BENCHMARK(match_beside_unmatched)->Args({0, 1})->Args({100'000, 1})->Args({100'000, 100'000});

void codec_round_trip(benchmark::State& state, std::size_t bytes, void (*fill)(wire::Space)) {
  const wire::Dialect dialect = wire::agree({}, {});
  std::array<std::byte, 64> buffer{};
  const wire::Space space = std::span{buffer}.first(bytes);
  for ([[maybe_unused]] auto _ : state) {
    fill(space);
    wire::stamp(space, {1, {}});
    benchmark::ClobberMemory();
    auto message = wire::decode(space, dialect);
    if (!message) state.SkipWithError(message.error().message.c_str());
    benchmark::DoNotOptimize(message);
  }
}
BENCHMARK_CAPTURE(codec_round_trip, eager, 24,
                  [](wire::Space space) { wire::encode_eager(space, wire::Type::eager, 1); });
BENCHMARK_CAPTURE(codec_round_trip, request, wire::kRequestBytes,
                  [](wire::Space space) { encode(space, wire::Request{1, {}, kMiB}); });
BENCHMARK_CAPTURE(codec_round_trip, grant, wire::kGrantBytes, [](wire::Space space) {
  static const wire::Dialect kDialect = wire::agree({}, {});
  encode(space, wire::OneRangeGrant{{}, 0, false, {4096, 4096, 1}}, kDialect);
});

}  // namespace
}  // namespace sluice

BENCHMARK_MAIN();
