#include "cli/environment.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "cli/failure.hpp"

namespace sluice::cli {
namespace {

std::vector<std::string> split_items(std::string_view list) {
  std::vector<std::string> items;
  while (!list.empty()) {
    const std::size_t length = std::min(list.find(','), list.size());
    if (length > 0) items.emplace_back(list.substr(0, length));
    list.remove_prefix(std::min(length + 1, list.size()));
  }
  return items;
}

std::string_view trim(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

std::string_view key_of(std::string_view item) { return trim(item.substr(0, item.find('='))); }

}  // namespace

std::string OptionVariable::text() const {
  const char* const value = std::getenv(name_);
  return value != nullptr ? value : "";
}

std::optional<std::string> OptionVariable::get(std::string_view key) const {
  std::optional<std::string> value;
  for (const std::string_view item : split_items(text())) {
    if (key_of(item) == key) value = trim(item.substr(item.find('=') + 1));
  }
  return value;
}

void OptionVariable::set(std::string_view key, std::string_view value) const {
  std::vector<std::string> items = split_items(text());
  std::erase_if(items, [key](std::string_view item) { return key_of(item) == key; });
  items.push_back(fmt::format("{}={}", key, value));
  if (setenv(name_, fmt::format("{}", fmt::join(items, ",")).c_str(), 1) != 0) {
    throw_errno(fmt::format("cannot set {}", name_));
  }
}

}  // namespace sluice::cli
