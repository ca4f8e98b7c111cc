#include "base/option_syntax.hpp"

#include <algorithm>
#include <charconv>
#include <numeric>

namespace sluice {
namespace {

constexpr std::string_view kDividers = ",; \t\r\n";
constexpr std::size_t kNone = std::string_view::npos;

bool divides(char c) { return kDividers.find(c) != kNone; }

bool takes_list(std::string_view key) {
  return key == "allow" || key == "keyless" || key == "device";
}

// No key or value holds a quote, and a list needs none. The rest comes from pasting: a byte order
// mark, a no-break space and typographic quotes.
std::string without_ornaments(std::string_view written) {
  std::string bare{written};
  for (const std::string_view ornament :
       {"\"", "'", "\ufeff", "\u00a0", "\u2018", "\u2019", "\u201c", "\u201d"}) {
    for (std::size_t at = 0; (at = bare.find(ornament, at)) != kNone;) {
      bare.replace(at, ornament.size(), 1, ' ');
    }
  }
  return bare;
}

// A value ends at a comma, unless a digit follows: "1,5G" and "1,024" must not pass for 1.
std::string_view single_value(std::string_view words) {
  std::size_t end = words.find_first_of(",;\n");
  while (end < words.size() - 1 && words[end + 1] >= '0' && words[end + 1] <= '9') {
    end = words.find_first_of(",;\n", end + 1);
  }
  return words.substr(0, end);
}

std::string normal_key(std::string_view written) {
  std::string key = lowercase(written);
  std::ranges::replace(key, '-', '_');
  return key;
}

// Where the last word of `words` begins, if no comma or semicolon follows it.
std::size_t key_start(std::string_view words) {
  std::size_t start = words.find_last_not_of(" \t\r\n") + 1;
  while (start > 0 && !divides(words[start - 1])) --start;
  return start;
}

void add_bare_words(std::vector<Setting>& settings, std::string_view words) {
  for (const std::string_view word : split_items(words)) settings.push_back({normal_key(word), {}});
}

}  // namespace

std::vector<std::string_view> split_items(std::string_view value) {
  std::vector<std::string_view> items;
  while (!value.empty()) {
    const std::string_view item = value.substr(0, value.find_first_of(kDividers));
    if (!item.empty()) items.push_back(item);
    value.remove_prefix(std::min(item.size() + 1, value.size()));
  }
  return items;
}

// Between two '=' stand a value, perhaps some bare words, and the next key.
std::vector<Setting> split_settings(std::string_view written) {
  const std::string bare = without_ornaments(written);
  std::string_view rest = bare;
  std::vector<Setting> settings;
  std::optional<std::string> key;
  for (;;) {
    const std::size_t equals = rest.find('=');
    const std::string_view between = rest.substr(0, equals);
    std::string_view words = equals == kNone ? between : between.substr(0, key_start(between));
    const std::string_view next_key = trimmed(between.substr(words.size()));
    if (key) {
      const std::string_view value = takes_list(*key) ? words : single_value(words);
      settings.push_back({*key, std::string{trimmed(value)}});
      words.remove_prefix(value.size());
    }
    add_bare_words(settings, words);
    if (equals == kNone) return settings;
    key = normal_key(next_key);
    rest.remove_prefix(equals + 1);
  }
}

Result<std::uint64_t> parse_number(std::string_view value, std::uint64_t least,
                                   std::uint64_t most) {
  const bool hexadecimal = value.starts_with("0x") || value.starts_with("0X");
  const char* const end = value.data() + value.size();
  std::uint64_t number = 0;
  const auto [stop, error] =
      std::from_chars(value.data() + (hexadecimal ? 2 : 0), end, number, hexadecimal ? 16 : 10);
  if (error != std::errc{} || stop != end || number < least || number > most) {
    return failure(Errc::invalid_argument, "a whole number from {} to {}", least, most);
  }
  return number;
}

Result<std::size_t> parse_size(std::string_view value, std::size_t least) {
  constexpr double kMost = 0x1p60;
  const auto bad = [&] {
    return failure(Errc::invalid_argument, "a size of at least {}, such as 64M", size_text(least));
  };
  double bytes = 0;
  const char* const end = value.data() + value.size();
  const auto [stop, error] = std::from_chars(value.data(), end, bytes, std::chars_format::fixed);
  if (error != std::errc{}) return bad();

  std::string unit = lowercase(trimmed({stop, end}));
  if (const std::size_t power = unit.empty() ? kNone : std::string_view{"kmgt"}.find(unit[0]);
      power != kNone) {
    bytes *= static_cast<double>(kKiB << (10 * power));
    unit.erase(0, unit.starts_with(std::string{unit[0], 'i'}) ? 2 : 1);
  }
  const bool in_range = bytes >= static_cast<double>(least) && bytes <= kMost;
  if (!in_range || (!unit.empty() && unit != "b")) return bad();
  return static_cast<std::size_t>(bytes);
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace sluice
