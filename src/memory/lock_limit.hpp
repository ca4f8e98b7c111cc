#pragma once

#include <cstddef>

#include "base/options.hpp"
#include "verbs/device.hpp"

namespace sluice::memory {

// What the options allow, whatever the kernel will.
std::size_t wanted_pin_limit(const Options& options);

// That, or less if RLIMIT_MEMLOCK binds this process on this device. Too little to work with is an
// error that names the limit, the need and the remedy.
Result<std::size_t> usable_pin_limit(const Options& options, const verbs::Device& device);

}  // namespace sluice::memory
