// A trial runs like this:
//
//   client                        server
//     | ------- the trial ------->  |   unexpected; with no iterations it dismisses the server
//     | <-------- ready ----------  |
//     | ---------- go ----------->  |   the clock starts here,
//     | <======= messages =======>  |   and stops with the last of these
//     | <-------- counts ---------  |

#include "cli/perf/trial.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "cli/failure.hpp"
#include "cli/perf/channel.hpp"
#include "cli/perf/exercise.hpp"
#include "cli/words.hpp"

namespace sluice::cli::perf {
namespace {

using Request = std::array<std::uint64_t, 9>;

constexpr std::uint64_t kMagic = 0x736c'7063'6572'6601;  // the last byte is a version
constexpr int kIdleMs = 10;
constexpr std::uint64_t kWarmUpIterations = 16;

Request encode(const Trial& trial) {
  return {kMagic,
          static_cast<std::uint64_t>(trial.which),
          trial.size,
          trial.iterations,
          trial.send_depth,
          trial.receive_depth,
          trial.pieces,
          trial.send_memory == BMI_PRE_ALLOC ? 1U : 0U,
          trial.receive_memory == BMI_PRE_ALLOC ? 1U : 0U};
}

std::optional<Trial> decode(const BMI_unexpected_info& message) {
  if (message.size != sizeof(Request)) return std::nullopt;
  const auto [magic, which, size, iterations, send_depth, receive_depth, pieces, sends_from_bmi,
              receives_into_bmi] =
      load_words<std::tuple_size_v<Request>>(static_cast<const std::byte*>(message.buffer));
  if (magic != kMagic || which >= kCaseNames.size() || size > kLargestSize ||
      send_depth - 1 >= kLargestDepth || receive_depth - 1 >= kLargestDepth ||
      pieces - 1 >= kMostPieces) {
    return std::nullopt;
  }
  return Trial{static_cast<Case>(which),
               size,
               iterations,
               send_depth,
               receive_depth,
               pieces,
               sends_from_bmi != 0 ? BMI_PRE_ALLOC : BMI_EXT_ALLOC,
               receives_into_bmi != 0 ? BMI_PRE_ALLOC : BMI_EXT_ALLOC};
}

Counts since(const Counts& before, Counts now) {
  for (std::size_t i = 0; i < now.size(); ++i) now.at(i) -= before.at(i);
  return now;
}

// Waits for the client's next request: for ever if it is the first.
BMI_unexpected_info next_request(bool first) {
  const Clock::time_point deadline = Clock::now() + kPatience;
  while (first || Clock::now() < deadline) {
    BMI_unexpected_info request{};
    int count = 0;
    check_bmi(BMI_testunexpected(1, &count, &request, kIdleMs), "BMI_testunexpected");
    if (count == 1) return request;
  }
  throw Failure("the client has fallen silent");
}

void take_part(const Session& session, Channel& channel, const Trial& trial,
               const ReadCounts& read_counts) {
  Buffer note{session, BMI_PRE_ALLOC, sizeof(Counts)};
  Exercise exercise{session, channel, trial, Role::server};
  channel.send_note(note);
  channel.receive_note(note);

  const Counts before = read_counts();
  exercise.run();
  store_words(note.memory.data(), since(before, read_counts()));
  channel.send_note(note);
}

void ask(const Session& session, Channel& channel, const Trial& trial) {
  const Buffer request{session, BMI_PRE_ALLOC, sizeof(Request)};
  store_words(request.memory.data(), encode(trial));
  channel.send_unexpected(request);
  channel.finish_sends();
}

}  // namespace

Trial standard_trial(Case which, std::uint64_t size) {
  Trial trial{.which = which, .size = size};
  switch (which) {
    case Case::latency:
      break;
    case Case::rate:
      trial.send_depth = trial.receive_depth = 64;
      break;
    case Case::bandwidth:
      trial.send_depth = trial.receive_depth = 8;
      break;
    case Case::read:
      trial.send_depth = 8;
      trial.receive_memory = BMI_EXT_ALLOC;
      break;
    case Case::scatter:
      trial.send_depth = trial.receive_depth = 8;
      trial.pieces = 64;
      trial.receive_memory = BMI_EXT_ALLOC;
      break;
  }
  return trial;
}

double Measurement::messages_per_second() const {
  return static_cast<double>(trial.iterations) / to_seconds(elapsed);
}

double Measurement::bytes_per_second() const {
  return messages_per_second() * static_cast<double>(trial.size);
}

Duration Measurement::latency_percentile(double percent) const {
  const auto rank =
      static_cast<std::size_t>(std::ceil(static_cast<double>(round_trips.size()) * percent / 100));
  return round_trips.at(std::max<std::size_t>(rank, 1) - 1) / 2;
}

Duration Measurement::mean_latency() const {
  return std::accumulate(round_trips.begin(), round_trips.end(), Duration{}) /
         (2 * std::ssize(round_trips));
}

void serve(const Session& session, const ReadCounts& read_counts, int idle_ms) {
  const Context context;
  for (bool first = true;; first = false) {
    const BMI_unexpected_info request = next_request(first);
    check_bmi(request.error_code, "an unexpected message");
    const AcceptedAddress client{request.addr};
    const std::optional<Trial> trial = decode(request);
    BMI_unexpected_free(request.addr, request.buffer);
    if (!trial) throw Failure("a request did not come from this release of sluice perf");
    if (trial->iterations == 0) return;

    Channel channel{context, client.get(), idle_ms};
    take_part(session, channel, *trial, read_counts);
  }
}

Measurement Client::measure(const Trial& trial) {
  Trial warm_up = trial;
  warm_up.iterations = std::min(trial.iterations, kWarmUpIterations + trial.receive_depth);
  run(warm_up);
  return run(trial);
}

Measurement Client::measure_for(Trial trial, Duration time) {
  trial.iterations = std::max(trial.send_depth, trial.receive_depth);
  run(trial);
  // The runs that find the pace are the warm-up too.
  for (;;) {
    Measurement measurement = run(trial);
    if (measurement.elapsed >= time / 2) return measurement;
    const double fitting = measurement.messages_per_second() * to_seconds(time);
    trial.iterations = std::min(static_cast<std::uint64_t>(fitting), 16 * trial.iterations);
  }
}

void Client::dismiss_server() {
  Channel channel{context_, session_.server(), idle_ms_};
  ask(session_, channel, Trial{});
}

Measurement Client::run(const Trial& trial) {
  Channel channel{context_, session_.server(), idle_ms_};
  Buffer note{session_, BMI_PRE_ALLOC, sizeof(Counts)};
  ask(session_, channel, trial);
  Exercise exercise{session_, channel, trial, Role::client};
  channel.receive_note(note);

  Measurement measurement{.trial = trial};
  const Counts before = read_counts_();
  const Clock::time_point start = Clock::now();
  channel.send_note(note);
  exercise.run();
  measurement.elapsed = Clock::now() - start;
  measurement.client_counts = since(before, read_counts_());

  channel.receive_note(note);
  measurement.server_counts = load_words<std::tuple_size_v<Counts>>(note.memory.data());
  measurement.round_trips = exercise.take_round_trips();
  std::ranges::sort(measurement.round_trips);
  return measurement;
}

}  // namespace sluice::cli::perf
