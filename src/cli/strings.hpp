#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace sluice::cli {

// Keeps empty pieces, so there is always one more than there are dividers.
inline std::vector<std::string> split_at(std::string_view whole, char divider) {
  std::vector<std::string> pieces;
  for (std::size_t start = 0; start <= whole.size(); start += pieces.back().size() + 1) {
    pieces.emplace_back(whole.substr(start, whole.find(divider, start) - start));
  }
  return pieces;
}

// "1 rail", "2 rails".
inline std::string counted(std::size_t count, std::string_view noun) {
  return text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// Puts a backslash before each character that is among `special`.
inline std::string escaped(std::string_view plain, std::string_view special) {
  std::string marked;
  for (const char c : plain) {
    if (special.find(c) != std::string_view::npos) marked += '\\';
    marked += c;
  }
  return marked;
}

}  // namespace sluice::cli
