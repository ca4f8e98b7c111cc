#include "cli/units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "cli/failure.hpp"

namespace sluice::cli {
namespace {

struct Unit {
  std::string_view name;
  double scale;
};

// Doubles count exactly up to here: 8 PiB, or 104 days in nanoseconds.
constexpr double kLargestQuantity = 0x1p53;

bool same_letters(std::string_view a, std::string_view b) {
  return std::ranges::equal(
      a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

std::optional<double> parse_quantity(std::string_view text, std::span<const Unit> units) {
  double number = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  if (error != std::errc{}) return std::nullopt;
  std::string_view name = text.substr(static_cast<std::size_t>(end - text.data()));
  if (name.starts_with(' ')) name.remove_prefix(1);

  const auto unit =
      std::ranges::find_if(units, [name](const Unit& u) { return same_letters(u.name, name); });
  if (unit == units.end()) return std::nullopt;
  const double quantity = number * unit->scale;
  if (quantity >= 0 && quantity <= kLargestQuantity) return quantity;
  return std::nullopt;
}

// In the largest unit that fits, to three figures unless the number is whole.
std::string format_quantity(double quantity, std::span<const Unit> ascending) {
  Unit unit = ascending.front();
  for (const Unit& larger : ascending) {
    if (quantity >= larger.scale) unit = larger;
  }
  const double number = quantity / unit.scale;
  int decimals = number < 10 ? 2 : 1;
  if (number >= 100 || number == std::floor(number)) decimals = 0;
  return fmt::format("{:.{}f} {}", number, decimals, unit.name);
}

}  // namespace

std::uint64_t parse_bytes(std::string_view text) {
  static constexpr auto kUnits = std::to_array<Unit>({
      // clang-format off
      {"", 1},       {"B", 1},
      {"K", 0x1p10}, {"KiB", 0x1p10}, {"KB", 1e3},
      {"M", 0x1p20}, {"MiB", 0x1p20}, {"MB", 1e6},
      {"G", 0x1p30}, {"GiB", 0x1p30}, {"GB", 1e9},
      {"T", 0x1p40}, {"TiB", 0x1p40}, {"TB", 1e12},
      // clang-format on
  });
  const auto bytes = parse_quantity(text, kUnits);
  if (!bytes) throw UsageError(fmt::format("'{}' is not a size; try 4096, 64K or 10GiB", text));
  return static_cast<std::uint64_t>(std::llround(*bytes));
}

Duration parse_duration(std::string_view text) {
  static constexpr auto kUnits = std::to_array<Unit>(
      {{"", 1e9}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}});
  const auto nanoseconds = parse_quantity(text, kUnits);
  if (!nanoseconds || *nanoseconds < 1) {
    throw UsageError(fmt::format("'{}' is not a length of time; try 500ms, 30s or 20m", text));
  }
  return Duration{std::llround(*nanoseconds)};
}

std::string format_bytes(std::uint64_t bytes) {
  static constexpr auto kUnits = std::to_array<Unit>(
      {{"B", 1}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}});
  return format_quantity(static_cast<double>(bytes), kUnits);
}

std::string format_count(std::uint64_t count) {
  return fmt::format("{}", fmt::group_digits(count));
}

std::string format_duration(Duration duration) {
  static constexpr auto kUnits =
      std::to_array<Unit>({{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}});
  return format_quantity(static_cast<double>(duration.count()), kUnits);
}

}  // namespace sluice::cli
