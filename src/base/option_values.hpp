// The kinds of value that an option can have. Each reads one into a field, and writes it as it
// would be typed. An error says what was expected instead.
#pragma once

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/option_syntax.hpp"
#include "base/options.hpp"

namespace sluice::option_values {

template <std::uint64_t Least, std::uint64_t Most>
struct Number {
  template <typename T>
  static Status read(T& field, std::string_view value) {
    return parse_number(value, Least, Most).map([&](std::uint64_t parsed) {
      field = static_cast<T>(parsed);
    });
  }
  static std::string write(std::uint64_t number) { return std::to_string(number); }
  template <typename Rep, typename Unit>
  static std::string write(std::chrono::duration<Rep, Unit> time) {
    return std::to_string(time.count());
  }
};

template <std::size_t Least>
struct Size {
  static Status read(std::size_t& field, std::string_view value) {
    return parse_size(value, Least).map([&](std::size_t bytes) { field = bytes; });
  }
  static std::string write(std::size_t bytes) {
    for (const auto& [unit, letter] : {std::pair{kGiB, 'G'}, {kMiB, 'M'}, {kKiB, 'K'}}) {
      if (bytes > 0 && bytes % unit == 0) return text("{}{}", bytes / unit, letter);
    }
    return std::to_string(bytes);
  }
};

// Chosen at run time, unless it is set.
template <typename Kind>
struct Optional {
  template <typename T>
  static Status read(std::optional<T>& field, std::string_view value) {
    return Kind::read(field.emplace(), value);
  }
  static std::string write(const auto& field) { return field ? Kind::write(*field) : ""; }
};

template <typename T>
struct Meaning {
  std::string_view word;
  T value;
};

// The first word for a value is the one that is written.
template <const auto& Meanings>
struct Word {
  static Status read(auto& field, std::string_view value) {
    std::vector<std::string> known;
    for (const auto& meaning : Meanings) {
      if (lowercase(value) == meaning.word) {
        field = meaning.value;
        return {};
      }
      known.emplace_back(meaning.word);
    }
    return failure(Errc::invalid_argument, "one of {}", list_text(known));
  }
  template <typename T>
  static std::string write(T value) {
    return std::string{std::ranges::find(Meanings, value, &Meaning<T>::value)->word};
  }
};

inline constexpr auto kChoices = std::to_array<Meaning<Choice>>({{"auto", Choice::automatic},
                                                                 {"on", Choice::on},
                                                                 {"off", Choice::off},
                                                                 {"yes", Choice::on},
                                                                 {"no", Choice::off},
                                                                 {"true", Choice::on},
                                                                 {"false", Choice::off},
                                                                 {"1", Choice::on},
                                                                 {"0", Choice::off}});
inline constexpr auto kIsStock =
    std::to_array<Meaning<bool>>({{"auto", false}, {"native", false}, {"stock", true}});
inline constexpr auto kLogLevels = std::to_array<Meaning<LogLevel>>({{"off", LogLevel::off},
                                                                     {"error", LogLevel::error},
                                                                     {"warning", LogLevel::warning},
                                                                     {"warn", LogLevel::warning},
                                                                     {"info", LogLevel::info},
                                                                     {"debug", LogLevel::debug}});

struct OnUnlessOff {
  static Status read(bool& field, std::string_view value) {
    Choice chosen{};
    return Word<kChoices>::read(chosen, value).map([&] { field = chosen != Choice::off; });
  }
  static std::string write(bool on) { return on ? "auto" : "off"; }
};

struct RailCount {
  static Status read(std::uint32_t& field, std::string_view value) {
    if (Number<1, kMostRails>::read(field, value)) return {};
    if (bool on = false; OnUnlessOff::read(on, value)) {
      field = on ? kMostRails : 1;
      return {};
    }
    return failure(Errc::invalid_argument, "auto, off or a number from 1 to {}", kMostRails);
  }
  static std::string write(std::uint32_t most) {
    return most == kMostRails ? "auto" : std::to_string(most);
  }
};

struct DeviceNames {
  static Status read(std::vector<std::string>& field, std::string_view value) {
    field.clear();
    for (const std::string_view name : split_items(value)) field.push_back(lowercase(name));
    // As in "device=mlx5_0,2", "device=mlx5_0 ib_port 2" and "device=mlx5_0,key_file:/key".
    const auto is_stray = [](const std::string& name) {
      return parse_decimal(name, UINT32_MAX) || name.starts_with("allow") ||
             name.starts_with("key");
    };
    if (field.empty() || std::ranges::any_of(field, is_stray)) {
      return failure(Errc::invalid_argument, "a name such as mlx5_0:2, or a list of them");
    }
    return {};
  }
  static std::string write(const std::vector<std::string>& names) {
    return text("{}", fmt::join(names, ","));
  }
};

// They are added to those that the field has.
struct Ranges {
  static Status read(std::vector<IpRange>& field, std::string_view value) {
    const std::vector<std::string_view> items = split_items(value);
    for (const std::string_view item : items) {
      const auto range = IpRange::parse(item);
      if (!range) {
        return failure(Errc::invalid_argument, "address ranges such as 10.1.0.0/16, not \"{}\"",
                       printable(item));
      }
      field.push_back(*range);
    }
    if (items.empty()) return failure(Errc::invalid_argument, "address ranges such as 10.1.0.0/16");
    return {};
  }
  static std::string write(const std::vector<IpRange>& ranges) {
    std::string list;
    for (const IpRange& range : ranges) list += (list.empty() ? "" : ",") + range.to_string();
    return list;
  }
};

struct RangesOrNone {
  static Status read(std::vector<IpRange>& field, std::string_view value) {
    const std::vector<std::string_view> items = split_items(value);
    const bool none = items.empty() || (items.size() == 1 && lowercase(items[0]) == "none");
    if (!none) return Ranges::read(field, value);
    field.clear();
    return {};
  }
  static std::string write(const std::vector<IpRange>& ranges) {
    return ranges.empty() ? "none" : Ranges::write(ranges);
  }
};

// A daemon's working directory is not the one in which its options were typed. An empty value is
// more likely a variable that was not set than a wish for no key.
struct KeyFilePath {
  static Status read(KeyFile& field, std::string_view value) {
    if (!value.starts_with('/') && lowercase(value) != "none") {
      return failure(Errc::invalid_argument, "a full path such as /etc/sluice.key, or none");
    }
    field = {value.starts_with('/') ? std::string{value} : "", {}};
    return {};
  }
  static std::string write(const KeyFile& file) { return file.path.empty() ? "none" : file.path; }
};

}  // namespace sluice::option_values
