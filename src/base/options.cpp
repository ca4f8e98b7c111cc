#include "base/options.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <type_traits>
#include <utility>

#include "base/assert.hpp"
#include "base/option_syntax.hpp"

namespace sluice {
namespace {

// Each assigner's error says what was expected instead.

template <typename Field>
struct Stored {
  using Type = Field;
};
template <typename Field>
struct Stored<std::optional<Field>> {
  using Type = Field;
};

template <auto Member, std::uint64_t Least, std::uint64_t Most>
Status number(Options& options, std::string_view value) {
  using Field = Stored<std::remove_reference_t<decltype(options.*Member)>>::Type;
  return parse_number(value, Least, Most).map([&](std::uint64_t parsed) {
    options.*Member = static_cast<Field>(parsed);
  });
}

template <auto Member, std::size_t Least>
Status size(Options& options, std::string_view value) {
  return parse_size(value, Least).map([&](std::size_t bytes) { options.*Member = bytes; });
}

template <typename T>
Status word(T& field, std::string_view value,
            std::initializer_list<std::pair<std::string_view, T>> meanings) {
  std::vector<std::string> known;
  for (const auto& [name, meaning] : meanings) {
    if (lowercase(value) == name) {
      field = meaning;
      return {};
    }
    known.emplace_back(name);
  }
  return failure(Errc::invalid_argument, "one of {}", list_text(known));
}

Status choice(Choice& field, std::string_view value) {
  using enum Choice;
  return word(field, value,
              {{"auto", automatic},
               {"on", on},
               {"off", off},
               {"yes", on},
               {"no", off},
               {"true", on},
               {"false", off},
               {"1", on},
               {"0", off}});
}

Status device(Options& options, std::string_view value) {
  options.devices.clear();
  for (const std::string_view name : split_items(value)) options.devices.push_back(lowercase(name));
  // As in "device=mlx5_0,2" and "device=mlx5_0 ib_port 2".
  const auto is_number = [](const std::string& name) {
    return parse_decimal(name, UINT32_MAX).has_value();
  };
  if (options.devices.empty() || std::ranges::any_of(options.devices, is_number)) {
    return failure(Errc::invalid_argument, "a name such as mlx5_0:2, or a list of them");
  }
  return {};
}

Status rails(Options& options, std::string_view value) {
  Choice chosen{};
  if (const auto most = parse_number(value, 1, kMostRails)) {
    options.rails = static_cast<std::uint32_t>(*most);
  } else if (choice(chosen, value)) {
    options.rails = chosen == Choice::off ? 1 : kMostRails;
  } else {
    return failure(Errc::invalid_argument, "auto, off or a number from 1 to {}", kMostRails);
  }
  return {};
}

Status allow(Options& options, std::string_view value) {
  const std::vector<std::string_view> items = split_items(value);
  for (const std::string_view item : items) {
    const auto range = IpRange::parse(item);
    if (!range) {
      return failure(Errc::invalid_argument, "address ranges such as 10.1.0.0/16, not \"{}\"",
                     printable(item));
    }
    options.allow.push_back(*range);
  }
  if (items.empty()) return failure(Errc::invalid_argument, "address ranges such as 10.1.0.0/16");
  return {};
}

Status dialect(Options& options, std::string_view value) {
  return word(options.stock_dialect, value, {{"auto", false}, {"native", false}, {"stock", true}});
}

template <auto Member>
Status on_unless_off(Options& options, std::string_view value) {
  Choice chosen{};
  return choice(chosen, value).map([&] { options.*Member = chosen != Choice::off; });
}

Status memory_windows(Options& options, std::string_view value) {
  return choice(options.memory_windows, value);
}

Status log_level(Options& options, std::string_view value) {
  using enum LogLevel;
  return word(options.log, value,
              {{"off", off},
               {"error", error},
               {"warning", warning},
               {"warn", warning},
               {"info", info},
               {"debug", debug}});
}

constexpr auto kTable = std::to_array<OptionInfo>({
    {"device", "", "Devices, device:ports or network interfaces to use, as a list; by default all",
     device},
    {"rails", "auto", "auto, or the most pairs of ports that one peer uses; 1 is off", rails},
    {"ib_port", "", "Port of the device for ib://; by default that of the address, or else 1",
     number<&Options::ib_port, 1, 254>},
    {"gid_index", "", "GID for ib://; by default that of the address, and 0 with stock peers",
     number<&Options::gid_index, 0, 255>},
    {"pkey", "", "Partition key for ib://, by value; by default the port's first",
     number<&Options::pkey, 1, 0xffff>},
    {"service_level", "", "Service level of the path", number<&Options::service_level, 0, 15>},
    {"traffic_class", "", "Traffic class (DSCP and ECN byte) of the path",
     number<&Options::traffic_class, 0, 255>},
    {"send_window", "64", "Most work requests outstanding on one connection",
     number<&Options::send_window, 1, 16384>},
    {"peer_timeout_ms", "10000",
     "A shorter outage fails nothing between Sluice peers; a silent peer fails within twice this",
     number<&Options::peer_timeout, 50, 3'600'000>},
    {"spin_us", "",
     "How long a test call polls after traffic before it sleeps; by default as recent gaps "
     "suggest, from 100 to 2000",
     number<&Options::spin, 0, 1'000'000>},
    {"job_threads", "8",
     "Most registrations and bulk copies at once, where they are slow and queue up",
     number<&Options::job_threads, 1, 64>},
    {"pinned_limit", "",
     "Most memory to register: by default a quarter of RAM, and at most 3/4 of the lock limit",
     size<&Options::pinned_limit, kKiB>},
    {"bulk_limit", "1M",
     "Most bulk bytes in flight on one connection, ahead of a small message; at most 128K on "
     "Soft-RoCE",
     size<&Options::bulk_limit, 16 * kKiB>},
    {"copy_limit", "256K", "Pieces up to this size are copied where that spares a registration",
     size<&Options::copy_limit, 0>},
    {"unexpected_limit", "64M", "Memory for unexpected messages that nobody has taken",
     size<&Options::unexpected_limit, 0>},
    {"unclaimed_limit", "64M", "Memory for messages that came before their receives",
     size<&Options::unclaimed_limit, 0>},
    {"max_peers", "65536", "Most inbound connections", number<&Options::max_peers, 1, 1U << 24U>},
    {"max_handshakes", "1024", "Most inbound connections being set up at once",
     number<&Options::max_handshakes, 1, 1U << 20U>},
    {"allow", "", "Address ranges that may connect, such as 10.1.0.0/16,fd00::/8; by default all",
     allow},
    {"dialect", "auto", "auto, or stock to speak only the stock protocol", dialect},
    {"shared_receives", "auto", "auto, or off to give each connection its own receive buffers",
     on_unless_off<&Options::shared_receives>},
    {"memory_windows", "auto", "auto (where they are sound), on or off", memory_windows},
    {"relaxed_ordering", "auto",
     "auto, or off to make the adapter's writes to memory keep their order on the PCIe bus",
     on_unless_off<&Options::relaxed_ordering>},
    {"log", "warning", "off, error, warning, info or debug", log_level},
});

std::string unknown_key(std::string_view key, std::string_view source) {
  const std::string shown = printable(key);
  const OptionInfo& nearest = *std::ranges::min_element(
      kTable, {}, [&](const OptionInfo& row) { return edit_distance(shown, row.key); });
  return text("unknown option \"{}\" in {}; the nearest known one is {}", shown, source,
              nearest.key);
}

// Unknown keys may be another method's. But a slip in this one would leave a server open to all.
bool resembles_allow(std::string_view key) {
  return key.find("allow") != std::string_view::npos ||
         edit_distance(key, "allow") <= (key.starts_with('a') ? 2U : 1U);
}

// Returns a complaint about each unknown key.
Result<std::vector<std::string>> apply(Options& options, std::string_view written,
                                       std::string_view source) {
  const std::vector<Setting> settings = split_settings(written);
  // Repeats of allow add up within one source, and replace an earlier source's.
  if (std::ranges::count(settings, "allow", &Setting::key) > 0) options.allow.clear();

  std::vector<std::string> unknown;
  for (const Setting& setting : settings) {
    const auto* row = std::ranges::find(kTable, setting.key, &OptionInfo::key);
    if (row == kTable.end()) {
      if (resembles_allow(setting.key)) {
        return failure(Errc::invalid_argument,
                       "unknown option \"{}\" in {}; write allow=RANGES, or take it out",
                       printable(setting.key), source);
      }
      unknown.push_back(unknown_key(setting.key, source));
      continue;
    }
    const std::string value = setting.value.value_or("");
    if (const Status assigned = row->assign(options, value); !assigned) {
      return failure(Errc::invalid_argument, "bad value \"{}\" for {} in {}: expected {}",
                     printable(value), row->key, source, assigned.error().message);
    }
  }
  return unknown;
}

}  // namespace

std::span<const OptionInfo> option_table() { return kTable; }

Options Options::defaults() {
  Options options;
  for (const OptionInfo& row : kTable) {
    if (*row.default_value == '\0') continue;
    const Status assigned = row.assign(options, row.default_value);
    SLUICE_ASSERT(assigned.has_value());
  }
  return options;
}

Result<ParsedOptions> parse_options(std::string_view from_bmi, std::string_view from_environment) {
  Options options = Options::defaults();
  auto warnings = apply(options, from_bmi, "the BMI options");
  if (!warnings) return forward_failure(warnings);
  const auto unknown = apply(options, from_environment, "SLUICE_OPTIONS");
  if (!unknown) return forward_failure(unknown);
  if (!unknown->empty()) return failure(Errc::invalid_argument, "{}", unknown->front());
  return ParsedOptions{std::move(options), std::move(*warnings)};
}

}  // namespace sluice
