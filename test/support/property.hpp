#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdlib>

namespace sluice::test {

// RapidCheck with a fixed seed, unless RC_PARAMS names another.
template <typename Property>
void check_property(Property&& property) {
  setenv("RC_PARAMS", "seed=1 max_success=200", 0);
  EXPECT_TRUE(rc::check(std::forward<Property>(property)));
}

}  // namespace sluice::test
