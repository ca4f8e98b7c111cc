// Races BMI against plain verbs in turns, so that its figures have a floor to stand beside.
#include <cstdio>

#include "bench/turns.hpp"

namespace sluice::bench {
namespace {

// OrangeFS's client sends from its own memory, one message at a time.
Trial write_flow() {
  Trial trial = trial_of(Case::bandwidth);
  trial.send_depth = 1;
  trial.send_memory = BMI_EXT_ALLOC;
  return trial;
}

void race(const Turns& turns) {
  PlainVerbs verbs{turns.other(), turns.role()};
  PlainVerbs paced{turns.other(), turns.role(), kSluicesOnSoftRoce};
  LeastMethod least;
  least.connect(turns.other());
  Bmi bmi{turns.other(), turns.role(), turns.address()};
  turns.repeat([&] {
    turns.take("latency", [&] { return bmi.measure(trial_of(Case::latency), 0); });
    turns.take("raw latency", [&] { return verbs.latency(); });
    if (LeastMethod::can_stand_in()) {
      turns.take("latency of the least method", [&] { return bmi.latency_of(least); });
    }
    turns.take("latency, waiting", [&] { return bmi.measure(trial_of(Case::latency), kIdleMs); });
    turns.take("bandwidth", [&] { return bmi.measure(trial_of(Case::bandwidth), 0); });
    turns.take("raw bandwidth", [&] { return verbs.bandwidth(); });
    turns.take("plain writes to a receiver that polls",
               [&] { return verbs.bandwidth_to_poller(); });
    turns.take("plain rendezvous", [&] { return verbs.rendezvous(); });
    if (paced.is_on_soft_roce()) {
      turns.take("paced rendezvous", [&] { return paced.rendezvous(); });
      turns.take("paced read flow", [&] { return paced.flows(); });
    }
    turns.take("plain read flow", [&] { return verbs.flows(); });
    turns.take("read, waiting", [&] { return bmi.measure(trial_of(Case::read), kIdleMs); });
    turns.take("read", [&] { return bmi.measure(trial_of(Case::read), 0); });
    turns.take("plain write flow", [&] { return verbs.lone_transfers(); });
    turns.take("write, waiting", [&] { return bmi.measure(write_flow(), kIdleMs); });
  });
}

}  // namespace
}  // namespace sluice::bench

int main(int count, char** words) try {
  sluice::bench::race(sluice::bench::Turns{{words, static_cast<std::size_t>(count)}});
} catch (const std::exception& thrown) {
  static_cast<void>(std::fprintf(stderr, "floor: %s\n", thrown.what()));
  return 1;
}
