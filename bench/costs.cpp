// What a message costs, through the BMI_* API, in a process that is its own peer. It reports
// counts, which carry over to hardware, and times that mean something only beside one another.
#include <benchmark/benchmark.h>
#include <sluice.h>

#include <array>
#include <cstdio>
#include <string>

#include "cli/bmi.hpp"
#include "cli/failure.hpp"

namespace sluice::bench {
namespace {

using cli::check_bmi;

constexpr bmi_msg_tag_t kTag = -1;
constexpr std::size_t kBulkBytes = 256 * std::size_t{1024};

std::uint64_t counter(const char* name) {
  std::uint64_t value = 0;
  if (sluice_counter_value(name, &value) != 0)
    throw cli::Failure(std::string{"no counter "} + name);
  return value;
}

// Both ends of one connection.
struct Ends {
  BMI_addr_t near;
  BMI_addr_t far;
};

class Loopback {
 public:
  explicit Loopback(const std::string& address)
      : address_{address}, session_{cli::Role::server, address} {}

  [[nodiscard]] const cli::Session& session() const { return session_; }

  // Each spelling of an address is a connection of its own.
  Ends connect() {
    Ends ends{};
    const std::string spelling = address_ + "/" + std::to_string(connections_++);
    check_bmi(BMI_addr_lookup(&ends.near, spelling.c_str(), nullptr), "BMI_addr_lookup");
    bmi_op_id_t id = 0;
    const int done = BMI_post_sendunexpected(&id, ends.near, "", 0, BMI_EXT_ALLOC, 0, nullptr,
                                             context_.id(), nullptr);
    await(1 - check_bmi(done, "BMI_post_sendunexpected"), 100);
    BMI_unexpected_info greeting{};
    for (int count = 0; count == 0;) {
      check_bmi(BMI_testunexpected(1, &count, &greeting, 100), "BMI_testunexpected");
    }
    BMI_unexpected_free(greeting.addr, greeting.buffer);
    ends.far = greeting.addr;
    return ends;
  }

  void receive(BMI_addr_t from, const cli::Memory& into, bmi_msg_tag_t tag) const {
    bmi_op_id_t id = 0;
    bmi_size_t actual = 0;
    check_bmi(BMI_post_recv(&id, from, into.data(), static_cast<bmi_size_t>(into.size()), &actual,
                            into.type(), tag, nullptr, context_.id(), nullptr),
              "BMI_post_recv");
  }

  // One receive, one send and their reports. `./dev bench` counts the instructions under this name.
  [[gnu::noinline]] void pass_one_message(Ends ends, const cli::Memory& from,
                                          const cli::Memory& into) const {
    receive(ends.far, into, kTag);
    bmi_op_id_t id = 0;
    const int done =
        BMI_post_send(&id, ends.near, from.data(), static_cast<bmi_size_t>(from.size()),
                      from.type(), kTag, nullptr, context_.id(), nullptr);
    await(2 - check_bmi(done, "BMI_post_send"), 0);
  }

 private:
  void await(int open, int idle_ms) const {
    std::array<bmi_op_id_t, 2> ids;
    std::array<bmi_error_code_t, 2> errors;
    std::array<bmi_size_t, 2> sizes;
    for (int count = 0; open > 0; open -= count) {
      check_bmi(BMI_testcontext(2, ids.data(), &count, errors.data(), sizes.data(), nullptr,
                                idle_ms, context_.id()),
                "BMI_testcontext");
      for (int i = 0; i < count; ++i)
        check_bmi(errors.at(static_cast<std::size_t>(i)), "a message");
    }
  }

  std::string address_;
  cli::Session session_;
  cli::Context context_;
  int connections_ = 0;
};

std::string& listen_address() {
  static std::string address;
  return address;
}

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
