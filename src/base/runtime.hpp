#pragma once

#include <optional>
#include <utility>

#include "base/counters.hpp"
#include "base/histogram.hpp"
#include "base/log.hpp"
#include "base/options.hpp"
#include "base/timers.hpp"

namespace sluice {

// A handshake that failed over a key, whichever end began it.
struct KeyRefusal {
  IpAddress peer;
  Error cause;
  Instant when;
};

// What every layer of one engine shares. The engine's lock guards all but `log`, and the options
// that only a restart can change.
class Runtime : Immovable {
  Options options_;

 public:
  Runtime(const Clock& clock, Options chosen, Log::Sink sink)
      : options_{std::move(chosen)}, log{clock, options_.log, std::move(sink)}, timers{clock} {}

  void take_live_options(Options changed) noexcept {
    options_.allow = std::move(changed.allow);
    options_.key_file = std::move(changed.key_file);
    options_.keyless = std::move(changed.keyless);
    options_.log = changed.log;
    log.set_level(changed.log);
  }

  const Options& options = options_;
  Log log;
  Timers timers;
  Counters counters;
  Histogram answer_times;
  Histogram send_times;
  Histogram receive_times;
  std::optional<KeyRefusal> latest_key_refusal;
  bool unsettled = false;  // Some layer has left something to settle, or a job to run.
};

}  // namespace sluice
