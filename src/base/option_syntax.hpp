// Option strings and their values, as people type them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace sluice {

struct Setting {
  std::string key;                   // Lower case, with underscores.
  std::optional<std::string> value;  // Absent if no '=' followed the key.
};

// Settings are divided by commas, semicolons or white space. Further items with no '=' belong to
// the value before them if that is a list.
std::vector<Setting> split_settings(std::string_view written);

// The items of a list value.
std::vector<std::string_view> split_items(std::string_view value);

// Decimal, or hexadecimal after "0x".
Result<std::uint64_t> parse_number(std::string_view value, std::uint64_t least, std::uint64_t most);

// Bytes, or "64M", "64 MiB", "1.5g". Every unit is a power of 1024.
Result<std::size_t> parse_size(std::string_view value, std::size_t least);

std::size_t edit_distance(std::string_view a, std::string_view b);

}  // namespace sluice
