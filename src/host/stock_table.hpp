// Whether Sluice's table can stand in for a host's own. The preload asks before libc has been
// initialised, so this does without the environment and stdio streams.
#pragma once

#include "host/abi.hpp"

namespace sluice::host {

inline constexpr auto kOtherLayout = "its method table is not that of OrangeFS 2.9.8 to 2.10";
inline constexpr auto kTooOld = "its OrangeFS is older than 2.9.8";
// A host without InfiniBand shows its release only in the parser of its configuration.
inline constexpr auto kDirectiveSince298 = "BMIOpts";

[[nodiscard]] bool has_same_layout(const bmi_method_ops* theirs, const char* method_name);

// Old hosts pass initialize() no options, but garbage in their place. `host` is for dlsym().
[[nodiscard]] bool predates_options(void* host);

}  // namespace sluice::host
