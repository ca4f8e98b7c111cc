#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace sluice {

std::string format_text(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

std::string size_text(std::size_t bytes) {
  constexpr std::array kUnits{std::pair{kGiB, "GiB"}, std::pair{kMiB, "MiB"},
                              std::pair{kKiB, "KiB"}};
  for (const auto& [unit, name] : kUnits) {
    if (bytes < unit) continue;
    if (bytes % unit == 0) return text("{} {}", bytes / unit, name);
    return text("{:.1f} {}", static_cast<double>(bytes) / static_cast<double>(unit), name);
  }
  return text("{} B", bytes);
}

std::string list_text(const std::vector<std::string>& items) {
  std::string joined;
  for (const std::string& item : items) joined.append(joined.empty() ? "" : ", ").append(item);
  return joined.empty() ? "none" : joined;
}

std::string printable(std::string_view foreign, std::size_t longest) {
  std::string safe{foreign.substr(0, longest)};
  std::ranges::replace_if(safe, [](char c) { return c < ' ' || c > '~'; }, '?');
  return foreign.size() > longest ? safe + "..." : safe;
}

std::string lowercase(std::string_view mixed) {
  std::string lower{mixed};
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string_view trimmed(std::string_view padded) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = padded.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return padded.substr(first, padded.find_last_not_of(kSpace) - first + 1);
}

std::string_view take_until(std::string_view& rest, char divider) {
  const std::string_view taken = rest.substr(0, rest.find(divider));
  rest.remove_prefix(std::min(taken.size() + 1, rest.size()));
  return taken;
}

}  // namespace sluice
