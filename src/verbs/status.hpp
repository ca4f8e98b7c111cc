#pragma once

#include <infiniband/verbs.h>

#include "base/error.hpp"

namespace sluice::verbs {

// A failed completion in words, with its usual cause.
Error explain(ibv_wc_status status);

}  // namespace sluice::verbs
