#pragma once

#include <algorithm>
#include <array>
#include <bitset>
#include <string_view>

namespace sluice::simulation {

// What a run can reach. One that no seed reaches is a hole in the simulation.
constexpr auto kMarks = std::to_array<std::string_view>({
    "run: no faults",
    "run: resumable connection",
    "run: version 1 connection",
    "run: stock connection",
    "run: shared receives",
    "run: private receives",
    "run: flood",
    "run: inside OrangeFS",
    "fault: process killed",
    "fault: host silent",
    "fault: restart",
    "fault: process stopped",
    "fault: finalize",
    "fault: address dropped",
    "fault: short cable cut",
    "fault: long cable cut",
    "fault: packet loss",
    "fault: port down",
    "fault: GID moved",
    "fault: queue pair fatal",
    "fault: queue pairs keep failing",
    "fault: completion queue error",
    "fault: device fatal",
    "fault: device removed",
    "fault: destroys fail",
    "fault: binds fail",
    "fault: heap exhausted",
    "fault: adapter stops retrying",
    "fault: send repeated",
    "fault: one rail out",
    "fault: keys rotated",
    "fault: wrong key",
    "fault: handshakes replayed",
    "fault: receive too small",
    "fault: unexpected not taken",
    "cancel: forceful",
    "cancel: queued send",
    "cancel: waiting receive",
    "cancel: sending transfer",
    "cancel: receiving transfer",
    "cancel: during a job",
    "cancel: during an outage",
    "cancel: too late",
    "wire: pack",
    "wire: credit",
    "wire: later grant",
    "wire: grant of nothing",
    "wire: small message announced",
    "wire: reject",
    "wire: abort",
    "wire: goodbye",
    "wire: hold",
    "wire: window bound",
    "wire: window invalidated",
    "wire: probe",
    "wire: probe by read",
    "wire: receipt",
    "wire: credit request",
    "resume: done",
    "resume: messages replayed",
    "resume: redial failed",
    "resume: session gone",
    "keys: keyless peer",
    "keys: proved across a rotation",
    "keys: wrong one refused",
    "keys: replay refused",
    "rails: side link made",
    "rails: side dial failed",
    "rails: main link moved",
    "rails: failover",
    "wire: loss passed on",
    "wait: send window",
    "wait: credits",
    "wait: completion queue",
    "wait: send buffers",
    "wait: bulk limit",
    "wait: refused post",
    "wait: lockable memory",
    "wait: receiver not ready",
    "state: allocation failed",
    "state: bounce buffer",
    "state: read ahead",
    "state: shared receives ran low",
    "state: several completion queues",
    "state: handshake failed",
    "state: link ended in a transfer",
    "state: link ended in a job",
    "state: post waited for the next link",
    "state: rest of an exchange refused",
    "state: reconnected",
    "state: adapter replaced",
    "state: claimed after the link ended",
});

class Coverage {
 public:
  struct Mark {
    // A name that is not in the list does not compile.
    consteval Mark(const char* name)
        : index{static_cast<std::size_t>(std::ranges::find(kMarks, name) - kMarks.begin())} {
      static_cast<void>(kMarks.at(index));
    }
    std::size_t index;
  };

  void mark(Mark mark, bool reached = true) { marks_[mark.index] = marks_[mark.index] || reached; }
  [[nodiscard]] bool reached(std::size_t index) const { return marks_[index]; }

 private:
  std::bitset<kMarks.size()> marks_;
};

}  // namespace sluice::simulation
