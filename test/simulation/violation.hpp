#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "base/text.hpp"

namespace sluice::simulation {

// The engine has broken a rule. The message begins with the name of the check.
class Violation : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Args>
[[noreturn, gnu::cold]] void violate(const char* check, fmt::format_string<Args...> pattern,
                                     Args&&... arguments) {
  throw Violation{check + (": " + text(pattern, std::forward<Args>(arguments)...))};
}

}  // namespace sluice::simulation
