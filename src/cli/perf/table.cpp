#include "cli/perf/table.hpp"

#include <fmt/format.h>

#include <string>

#include "cli/output.hpp"

namespace sluice::cli::perf {
namespace {

constexpr std::string_view kLatencyRow = "{:>10}{:>13}{:>13}{:>17}{:>13}{:>13}{:>13}\n";
constexpr std::string_view kStreamRow = "{:>10}{:>13}{:>21}{:>15}{:>15}\n";

std::string_view describe(bmi_buffer_type memory) {
  return memory == BMI_PRE_ALLOC ? "BMI_memalloc" : "the heap";
}

std::string describe(const Trial& trial) {
  const std::string pieces = trial.pieces > 1 ? fmt::format("{} pieces of ", trial.pieces) : "";
  if (trial.which == Case::latency) {
    return fmt::format("half a round trip, into {}{}", pieces, describe(trial.receive_memory));
  }
  return fmt::format("{} sends {} from {}, {} {} open into {}{}", trial.send_depth,
                     trial.which == Case::read ? "a flow" : "open", describe(trial.send_memory),
                     trial.receive_depth, trial.receive_depth == 1 ? "receive" : "receives", pieces,
                     describe(trial.receive_memory));
}

std::string fixed(double number, int decimals) { return fmt::format("{:.{}f}", number, decimals); }

std::string microseconds(Duration duration) { return fixed(to_microseconds(duration), 2); }

}  // namespace

void print_heading(const Trial& trial) {
  fmt::print("\n{}: {}\n", name_of(trial.which), describe(trial));
  if (trial.which == Case::latency) {
    fmt::print(kLatencyRow, "#bytes", "#iterations", "t_min[usec]", "t_typical[usec]",
               "t_avg[usec]", "99%[usec]", "t_max[usec]");
  } else {
    fmt::print(kStreamRow, "#bytes", "#iterations", "BW average[MiB/sec]", "BW[Gb/sec]",
               "MsgRate[Mpps]");
  }
}

void print_row(const Measurement& measurement) {
  const Trial& trial = measurement.trial;
  if (trial.which == Case::latency) {
    fmt::print(
        kLatencyRow, trial.size, trial.iterations, microseconds(measurement.latency_percentile(0)),
        microseconds(measurement.latency_percentile(50)), microseconds(measurement.mean_latency()),
        microseconds(measurement.latency_percentile(99)),
        microseconds(measurement.latency_percentile(100)));
  } else {
    const double rate = measurement.bytes_per_second();
    fmt::print(kStreamRow, trial.size, trial.iterations, fixed(rate / kMiB, 2),
               fixed(rate * 8 / 1e9, 3), fixed(measurement.messages_per_second() / 1e6, 6));
  }
  flush_output();
}

}  // namespace sluice::cli::perf
