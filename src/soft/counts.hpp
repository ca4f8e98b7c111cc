#pragma once

#include <cstdint>

#include "soft/control.h"

namespace sluice::soft {

// The public counts, whose layout is fixed, and what only the simulation needs.
struct Counts : sluice_soft_counts {
  [[nodiscard]] const sluice_soft_counts& published() const { return *this; }

  std::uint64_t refusals_in_error;  // Of the refusals, those by a QP that had failed.
};

}  // namespace sluice::soft
