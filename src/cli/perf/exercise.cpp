#include "cli/perf/exercise.hpp"

#include <algorithm>

namespace sluice::cli::perf {

Exercise::Exercise(const Session& session, Channel& channel, const Trial& trial, Role role)
    : session_(session), channel_(channel), trial_(trial), role_(role) {
  const bool ping_pong = trial.which == Case::latency;
  // As in perftest, every send of a stream reads the same memory.
  if (ping_pong || (role == Role::server && trial.which != Case::read)) {
    sources_.emplace_back(session, trial.send_memory, trial.size);
  }
  if (ping_pong || role == Role::client) {
    const std::uint64_t receives = std::min(trial.receive_depth, trial.iterations);
    targets_.reserve(receives);
    for (std::uint64_t i = 0; i < receives; ++i) {
      targets_.emplace_back(session, trial.receive_memory, trial.size, trial.pieces);
    }
  }
  if (ping_pong && role == Role::client) round_trips_.resize(trial.iterations);
  for (Buffer& target : targets_) channel_.receive(target);
}

void Exercise::run() {
  const bool client = role_ == Role::client;
  if (trial_.which == Case::latency) {
    client ? ping() : pong();
  } else if (client) {
    receive_stream();
  } else {
    trial_.which == Case::read ? send_flows() : send_stream();
  }
  channel_.finish_sends();
}

// Each side posts its next receive, and this one reads the clock, while its message is on the way.
void Exercise::ping() {
  channel_.send(sources_[0]);
  Clock::time_point start = Clock::now();
  for (Duration& round_trip : round_trips_) {
    Buffer& buffer = channel_.next_received();
    if (&round_trip != &round_trips_.back()) {
      channel_.send(sources_[0]);
      channel_.receive(buffer);
    }
    const Clock::time_point end = Clock::now();
    round_trip = end - std::exchange(start, end);
  }
}

void Exercise::pong() {
  for (std::uint64_t left = trial_.iterations; left-- > 0;) {
    Buffer& buffer = channel_.next_received();
    channel_.send(sources_[0]);
    if (left > 0) channel_.receive(buffer);
  }
}

void Exercise::send_stream() {
  for (std::uint64_t i = 0; i < trial_.iterations; ++i) {
    while (channel_.open_sends() == trial_.send_depth) channel_.poll();
    channel_.send(sources_[0]);
  }
}

// As an OrangeFS server: each flow allocates its buffers, and frees them when all are sent.
void Exercise::send_flows() {
  sources_.reserve(trial_.send_depth);
  for (std::uint64_t left = trial_.iterations; left > 0;) {
    for (; left > 0 && sources_.size() < trial_.send_depth; --left) {
      channel_.send(sources_.emplace_back(session_, trial_.send_memory, trial_.size));
    }
    channel_.finish_sends();
    sources_.clear();
  }
}

void Exercise::receive_stream() {
  for (std::uint64_t left = trial_.iterations; left > 0; --left) {
    Buffer& buffer = channel_.next_received();
    if (left > targets_.size()) channel_.receive(buffer);
  }
}

}  // namespace sluice::cli::perf
