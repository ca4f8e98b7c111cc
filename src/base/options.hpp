#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/ip_address.hpp"
#include "base/keys.hpp"
#include "base/log.hpp"

namespace sluice {

enum class Choice : std::uint8_t { automatic, on, off };

constexpr std::uint32_t kMostRails = 16;

struct KeyFile {
  std::string path;  // Empty if there is none.
  Keys keys;         // Once with_keys() has read them.

  bool operator==(const KeyFile&) const = default;
};

// Defaults and meanings stand in the table in options.cpp, and nowhere else.
struct Options {
  std::vector<std::string> devices;  // In lower case.
  std::uint32_t rails{};
  std::optional<std::uint8_t> ib_port;
  std::optional<std::uint8_t> gid_index;
  std::optional<std::uint16_t> pkey;
  std::optional<std::uint8_t> service_level;
  std::optional<std::uint8_t> traffic_class;
  std::uint32_t send_window{};
  std::chrono::milliseconds peer_timeout{};
  std::optional<std::chrono::microseconds> spin;
  std::uint32_t job_threads{};
  std::optional<std::size_t> pinned_limit;
  std::size_t bulk_limit{};
  std::size_t copy_limit{};
  std::size_t unexpected_limit{};
  std::size_t unclaimed_limit{};
  std::uint32_t max_peers{};
  std::uint32_t max_handshakes{};
  std::vector<IpRange> allow;
  KeyFile key_file;
  std::vector<IpRange> keyless;
  bool stock_dialect{};
  bool shared_receives{};
  Choice memory_windows{};
  bool relaxed_ordering{};
  LogLevel log{};

  static Options defaults();
  bool operator==(const Options&) const = default;
};

struct OptionField {
  Status (*read)(Options&, std::string_view value);
  std::string (*write)(const Options&);  // Empty if it is chosen at run time.
};

enum class Change : std::uint8_t { by_restart, live };

struct OptionInfo {
  const char* key;
  const char* default_value;  // Empty if it is chosen at run time.
  const char* help;
  OptionField field;
  Change change = Change::by_restart;
};

std::span<const OptionInfo> option_table();

struct ParsedOptions {
  Options options;
  std::vector<std::string> warnings;
};

// `from_bmi` is shared with other methods, so a key unknown there is only a warning.
// `from_environment` overrides it key by key.
Result<ParsedOptions> parse_options(std::string_view from_bmi, std::string_view from_environment);

// For a running method. Naming the key file, even the same one, leaves it to be read again.
Result<Options> change_options(const Options& in_force, std::string_view written);

// The last step before options are put in force. It reads a file, and so may block.
Result<Options> with_keys(Options options);

}  // namespace sluice
