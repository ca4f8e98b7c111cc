#pragma once

#include <utility>
#include <vector>

#include "cli/perf/channel.hpp"
#include "cli/perf/trial.hpp"

namespace sluice::cli::perf {

// One side of a trial. The constructor does what is not to be timed.
class Exercise {
 public:
  Exercise(const Session& session, Channel& channel, const Trial& trial, Role role);

  void run();

  // Only the client of a latency trial has any.
  std::vector<Duration> take_round_trips() { return std::move(round_trips_); }

 private:
  void ping();
  void pong();
  void send_stream();
  void send_flows();
  void receive_stream();

  const Session& session_;
  Channel& channel_;
  Trial trial_;
  Role role_;
  std::vector<Buffer> sources_;
  std::vector<Buffer> targets_;
  std::vector<Duration> round_trips_;
};

}  // namespace sluice::cli::perf
