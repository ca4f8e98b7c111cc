// Formatting for messages. fmt's machinery is instantiated once, in text.cpp.
#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace sluice {

constexpr std::size_t kKiB = 1024;
constexpr std::size_t kMiB = 1024 * kKiB;
constexpr std::size_t kGiB = 1024 * kMiB;

std::string format_text(fmt::string_view pattern, fmt::format_args arguments);

// fmt 8 and 9 have only the conversion, which fmt 12 deprecates.
fmt::string_view view_of(const auto& format_string) {
#if FMT_VERSION >= 100000
  return format_string.get();
#else
  return format_string;
#endif
}

template <typename... Args>
std::string text(fmt::format_string<Args...> pattern, Args&&... arguments) {
  return format_text(view_of(pattern), fmt::make_format_args(arguments...));
}

// "64 MiB", "1.5 KiB", "12 B".
std::string size_text(std::size_t bytes);

// "a, b, c", or "none".
std::string list_text(const std::vector<std::string>& items);

// Text that came from outside, made fit for one line of a log.
std::string printable(std::string_view foreign, std::size_t longest = 128);

std::string lowercase(std::string_view mixed);
std::string_view trimmed(std::string_view padded);
// Takes a field and its divider off the front of `rest`, and returns the field.
std::string_view take_until(std::string_view& rest, char divider);

}  // namespace sluice
