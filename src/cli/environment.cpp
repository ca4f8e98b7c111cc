#include "cli/environment.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>
#include <vector>

#include "base/option_syntax.hpp"
#include "cli/failure.hpp"

namespace sluice::cli {

std::string OptionVariable::text() const {
  const char* const value = std::getenv(name_);
  return value != nullptr ? value : "";
}

std::optional<std::string> OptionVariable::get(std::string_view key) const {
  std::optional<std::string> value;
  for (const Setting& setting : split_settings(text())) {
    if (setting.key == key) value = setting.value;
  }
  return value;
}

void OptionVariable::set(std::string_view key, std::string_view value) const {
  std::vector<std::string> items;
  for (const Setting& other : split_settings(text())) {
    if (other.key != key) items.push_back(other.value ? other.key + '=' + *other.value : other.key);
  }
  items.push_back(fmt::format("{}={}", key, value));
  if (setenv(name_, fmt::format("{}", fmt::join(items, ",")).c_str(), 1) != 0) {
    throw_errno(fmt::format("cannot set {}", name_));
  }
}

}  // namespace sluice::cli
