// The measuring core of `sluice perf`: trial.cpp, exercise.cpp, channel.cpp and ../bmi.cpp. It
// makes BMI_* calls only, so that it also compiles against a stock OrangeFS and drives both alike.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/bmi.hpp"
#include "cli/units.hpp"

namespace sluice::cli::perf {

enum class Case : std::uint8_t {
  latency,    // ping-pong
  rate,       // a stream with 64 sends and 64 receives open
  bandwidth,  // a stream with 8 and 8
  read,       // flows of 8 sends from fresh BMI_memalloc buffers, into one open receive
  scatter,    // as bandwidth, each receive being a list of 64 pieces
};
inline constexpr std::array<std::string_view, 5> kCaseNames{"latency", "rate", "bandwidth", "read",
                                                            "scatter"};

constexpr std::string_view name_of(Case which) {
  return kCaseNames.at(static_cast<std::size_t>(which));
}

inline constexpr std::uint64_t kLargestSize = kGiB;
inline constexpr std::uint64_t kLargestDepth = 4096;
inline constexpr std::uint64_t kMostPieces = 100'000;

// One timed run. Streams flow from the server to the client, which holds the clock.
struct Trial {
  Case which = Case::latency;
  std::uint64_t size = 0;
  std::uint64_t iterations = 0;
  std::uint64_t send_depth = 1;
  std::uint64_t receive_depth = 1;
  std::uint64_t pieces = 1;
  bmi_buffer_type send_memory = BMI_PRE_ALLOC;
  bmi_buffer_type receive_memory = BMI_PRE_ALLOC;
};

// The trial of that case as described above, with `iterations` still to be set.
Trial standard_trial(Case which, std::uint64_t size);

// Counts that a method keeps, read before and after the timed part on each side.
using Counts = std::array<std::uint64_t, 6>;
using ReadCounts = std::function<Counts()>;
inline Counts no_counts() { return {}; }

struct Measurement {
  [[nodiscard]] double messages_per_second() const;
  [[nodiscard]] double bytes_per_second() const;
  // For Case::latency only: half a round trip.
  [[nodiscard]] Duration latency_percentile(double percent) const;
  [[nodiscard]] Duration mean_latency() const;

  Trial trial;
  Duration elapsed{};
  std::vector<Duration> round_trips{};  // sorted
  Counts client_counts{};
  Counts server_counts{};
};

// Takes part in one client's trials, and returns when that client dismisses it. Each test call may
// wait for `idle_ms`.
void serve(const Session& session, const ReadCounts& read_counts = no_counts, int idle_ms = 0);

class Client {
 public:
  explicit Client(const Session& session, ReadCounts read_counts = no_counts, int idle_ms = 0)
      : session_(session), read_counts_(std::move(read_counts)), idle_ms_(idle_ms) {}

  // Warms up, then runs the trial as it stands.
  Measurement measure(const Trial& trial);
  // Warms up, then runs as many iterations as take about `time`.
  Measurement measure_for(Trial trial, Duration time);
  void dismiss_server();

 private:
  Measurement run(const Trial& trial);

  const Session& session_;
  ReadCounts read_counts_;
  int idle_ms_;
  Context context_;
};

}  // namespace sluice::cli::perf
