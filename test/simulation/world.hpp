#pragma once

#include <cstdio>
#include <optional>
#include <utility>

#include "base/clock.hpp"
#include "base/text.hpp"
#include "soft/simulation.hpp"
#include "test/simulation/coverage.hpp"
#include "test/simulation/random.hpp"
#include "test/support/heap_faults.hpp"
#include "wire/proof.hpp"

namespace sluice::simulation {

// What all parts of one run share: the network, its clock and the source of every choice.
struct World final : Clock {
  explicit World(std::uint64_t seed) : fabric{seed}, random{~seed}, key_random{seed} {}

  [[nodiscard]] Instant now() const override { return kDawn + fabric.now(); }

  [[nodiscard]] int timeouts_to_notice_death() const { return adapter_has_stalled ? 5 : 2; }

  template <typename... Args>
  void trace(fmt::format_string<Args...> pattern, Args&&... arguments) const {
    if (!tracing) return;
    const test::HeapFaults::Scope spared{nullptr};
    std::printf("%11.6f %s\n", std::chrono::duration<double>{fabric.now()}.count(),
                text(pattern, std::forward<Args>(arguments)...).c_str());
  }

  static constexpr Instant kDawn{std::chrono::hours{1}};

  soft::Simulation fabric;
  Random random;
  Random key_random;  // Apart, so that a run without keys draws nothing for them.
  std::optional<wire::Response> latest_response;
  Coverage coverage;
  bool tracing = false;
  bool adapter_has_stalled = false;
};

}  // namespace sluice::simulation
