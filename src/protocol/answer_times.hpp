// How long requests wait for their answers. A request is an unexpected message, and its answer is
// the next send to that peer with its tag.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "base/runtime.hpp"
#include "wire/message.hpp"

namespace sluice::protocol {

// Chooses the requests to time. That reads the clock twice, which a busy engine would feel.
class RequestSampler {
 public:
  static constexpr std::uint32_t kAllUpTo = 4096;  // In one period.
  static constexpr std::uint32_t kStride = 17;     // A prime falls into step with few workloads.

  // How many requests the next one stands for; 0 if it is not to be timed.
  std::uint32_t next_weight() {
    if (++seen_ <= kAllUpTo) return 1;
    return seen_ % kStride == 0 ? kStride : 0;
  }
  void begin_period() { seen_ = 0; }

 private:
  std::uint32_t seen_ = 0;
};

// Those of one peer that are being timed.
class TimedRequests {
 public:
  // If its slot is taken, the older request stays, or the slowest would never be counted.
  void on_request(wire::Tag tag, std::uint32_t weight, Instant now) {
    constexpr Duration kNeverAnswered = std::chrono::minutes{5};
    Slot& slot = slot_of(tag);
    if (slot.weight == 0 || slot.tag == tag || now - slot.arrived > kNeverAnswered) {
      slot = {tag, weight, now};
    }
  }
  void on_send(wire::Tag tag, Runtime& runtime) {
    if (Slot& slot = slot_of(tag); slot.weight != 0 && slot.tag == tag) [[unlikely]]
      count(slot, runtime);
  }

 private:
  struct Slot {
    wire::Tag tag = 0;
    std::uint32_t weight = 0;  // 0 if it is free.
    Instant arrived;
  };
  static constexpr unsigned kSlotBits = 5;

  // Fibonacci hashing, since a client's tags toward one of its servers rise in strides.
  Slot& slot_of(wire::Tag tag) {
    return slots_[(static_cast<std::uint32_t>(tag) * 0x9e3779b9U) >> (32 - kSlotBits)];
  }
  [[gnu::noinline]] static void count(Slot& slot, Runtime& runtime) {
    runtime.answer_times.add(runtime.timers.now() - slot.arrived, std::exchange(slot.weight, 0));
  }

  std::array<Slot, 1U << kSlotBits> slots_{};
};

}  // namespace sluice::protocol
