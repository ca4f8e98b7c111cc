// Each limit at a usual size and at ten times that. Time and memory should grow tenfold, no more.
#include <arpa/inet.h>
#include <benchmark/benchmark.h>
#include <malloc.h>
#include <unistd.h>

#include <fstream>
#include <vector>

#include "base/descriptor.hpp"
#include "bench/loopback.hpp"

namespace sluice::bench {
namespace {

double resident_bytes() {
  double total_pages = 0;
  double resident_pages = 0;
  std::ifstream{"/proc/self/statm"} >> total_pages >> resident_pages;
  return resident_pages * getpagesize();
}

// Times `work` once on a fresh connection, and notes how much more memory is in use after it.
void scale(benchmark::State& state, const Loopback& loopback, Ends ends, auto&& work) {
  const cli::Memory warm{loopback.session(), BMI_PRE_ALLOC, 8};
  for (int i = 0; i < 256; ++i) loopback.pass_one_message(ends, warm, warm);
  malloc_trim(0);
  const double before = resident_bytes();
  for ([[maybe_unused]] auto _ : state) work();
  state.counters["added_KiB"] = (resident_bytes() - before) / 1024;
}

cli::Memory touched(const Loopback& loopback, std::int64_t bytes) {
  cli::Memory memory{loopback.session(), BMI_EXT_ALLOC, static_cast<std::size_t>(bytes)};
  std::fill_n(memory.data(), memory.size(), std::byte{1});
  return memory;
}

void scale_message_bytes(benchmark::State& state) {
  Loopback loopback{listen_address()};
  const Ends ends = loopback.connect();
  const cli::Memory from = touched(loopback, state.range(0));
  const cli::Memory into = touched(loopback, state.range(0));
  scale(state, loopback, ends, [&] { loopback.pass_one_message(ends, from, into); });
}

void scale_list_pieces(benchmark::State& state) {
  constexpr bmi_size_t kPiece = 64;
  Loopback loopback{listen_address()};
  const Ends ends = loopback.connect();
  const bmi_size_t total = state.range(0) * kPiece;
  const cli::Memory from = touched(loopback, 2 * total);
  const cli::Memory into = touched(loopback, total);
  std::vector<const void*> buffers;
  for (bmi_size_t at = 0; at < 2 * total; at += 2 * kPiece) buffers.push_back(from.data() + at);
  const std::vector<bmi_size_t> sizes(buffers.size(), kPiece);
  scale(state, loopback, ends, [&] {
    loopback.receive(ends.far, into, kTag);
    bmi_op_id_t id = 0;
    check_bmi(BMI_post_send_list(&id, ends.near, buffers.data(), sizes.data(),
                                 static_cast<int>(sizes.size()), total, BMI_EXT_ALLOC, kTag,
                                 nullptr, loopback.context(), nullptr),
              "BMI_post_send_list");
    loopback.await(2, 0);
  });
}

// All receives and then all sends, or the other way round so that the messages are buffered.
void scale_messages(benchmark::State& state, bool receives_first) {
  Loopback loopback{listen_address()};
  const Ends ends = loopback.connect();
  const cli::Memory buffer = touched(loopback, 200);
  const auto count = static_cast<int>(state.range(0));
  const auto receive_all = [&] {
    for (int tag = count; tag > 0; --tag) loopback.receive(ends.far, buffer, tag);
  };
  scale(state, loopback, ends, [&] {
    if (receives_first) receive_all();
    int open = 0;
    for (int tag = 1; tag <= count; ++tag) open += loopback.send(ends.near, buffer, tag);
    if (!receives_first) {
      loopback.await(std::exchange(open, 0), 0);
      receive_all();
    }
    loopback.await(open + count, 0);
  });
}

void scale_peers(benchmark::State& state) {
  Loopback loopback{listen_address()};
  scale(state, loopback, loopback.connect(), [&] {
    for (std::int64_t peers = 0; peers < state.range(0); peers += 2) loopback.connect();
  });
}

// Callers that say nothing, and then one that must be served all the same.
void scale_pending_handshakes(benchmark::State& state) {
  Loopback loopback{listen_address()};
  const std::string port = listen_address().substr(listen_address().rfind(':') + 1);
  const sockaddr_in server{
      AF_INET, htons(static_cast<std::uint16_t>(std::stoi(port))), {htonl(INADDR_LOOPBACK)}, {}};
  std::vector<Descriptor> silent;
  scale(state, loopback, loopback.connect(), [&] {
    while (std::ssize(silent) < state.range(0)) {
      const int caller = silent.emplace_back(socket(AF_INET, SOCK_STREAM, 0)).number();
      if (connect(caller, reinterpret_cast<const sockaddr*>(&server), sizeof server) != 0) {
        cli::throw_errno("cannot call the server");
      }
    }
    loopback.connect();
  });
}

template <std::int64_t Usual>
void usual_and_tenfold(benchmark::internal::Benchmark* cases) {
  cases->Arg(Usual)
      ->Arg(10 * Usual)
      ->Iterations(1)
      ->MeasureProcessCPUTime()
      ->Unit(benchmark::kMillisecond);
}

BENCHMARK(scale_message_bytes)->Apply(usual_and_tenfold<32 << 20>);
BENCHMARK(scale_list_pieces)->Apply(usual_and_tenfold<100'000>);
BENCHMARK_CAPTURE(scale_messages, open_operations, true)->Apply(usual_and_tenfold<20'000>);
BENCHMARK_CAPTURE(scale_messages, buffered, false)->Apply(usual_and_tenfold<10'000>);
BENCHMARK(scale_peers)->Apply(usual_and_tenfold<400>);
BENCHMARK(scale_pending_handshakes)->Apply(usual_and_tenfold<100>);

}  // namespace
}  // namespace sluice::bench
