#include "base/options.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/assert.hpp"
#include "base/option_values.hpp"

namespace sluice {
namespace {

using namespace option_values;

template <auto Member, typename Kind>
constexpr OptionField kField{
    [](Options& options, std::string_view value) { return Kind::read(options.*Member, value); },
    [](const Options& options) { return Kind::write(options.*Member); }};

constexpr auto kTable = std::to_array<OptionInfo>({
    {"device", "", "Devices, device:ports or network interfaces to use, as a list; by default all",
     kField<&Options::devices, DeviceNames>},
    {"rails", "auto", "auto, or the most pairs of ports that one peer uses; 1 is off",
     kField<&Options::rails, RailCount>},
    {"ib_port", "", "Port of the device for ib://; by default that of the address, or else 1",
     kField<&Options::ib_port, Optional<Number<1, 254>>>},
    {"gid_index", "", "GID for ib://; by default that of the address, and 0 with stock peers",
     kField<&Options::gid_index, Optional<Number<0, 255>>>},
    {"pkey", "", "Partition key for ib://, by value; by default the port's first",
     kField<&Options::pkey, Optional<Number<1, 0xffff>>>},
    {"service_level", "", "Service level of the path",
     kField<&Options::service_level, Optional<Number<0, 15>>>},
    {"traffic_class", "", "Traffic class (DSCP and ECN byte) of the path",
     kField<&Options::traffic_class, Optional<Number<0, 255>>>},
    {"send_window", "64", "Most work requests outstanding on one connection",
     kField<&Options::send_window, Number<1, 16384>>},
    {"peer_timeout_ms", "10000",
     "A shorter outage fails nothing between Sluice peers; a silent peer fails within twice this",
     kField<&Options::peer_timeout, Number<50, 3'600'000>>},
    {"spin_us", "",
     "How long a test call polls after traffic before it sleeps; by default as recent gaps "
     "suggest, usually 100 to 2000",
     kField<&Options::spin, Optional<Number<0, 1'000'000>>>},
    {"job_threads", "8",
     "Most registrations and bulk copies at once, where they are slow and queue up",
     kField<&Options::job_threads, Number<1, 64>>},
    {"pinned_limit", "",
     "Most memory to register: by default a quarter of RAM, and at most 3/4 of the lock limit",
     kField<&Options::pinned_limit, Optional<Size<kKiB>>>},
    {"bulk_limit", "1M",
     "Most bulk bytes in flight on one connection, ahead of a small message; at most 128K on "
     "Soft-RoCE",
     kField<&Options::bulk_limit, Size<16 * kKiB>>},
    {"copy_limit", "256K", "Pieces up to this size are copied where that spares a registration",
     kField<&Options::copy_limit, Size<0>>},
    {"unexpected_limit", "64M", "Memory for unexpected messages that nobody has taken",
     kField<&Options::unexpected_limit, Size<0>>},
    {"unclaimed_limit", "64M", "Memory for messages that came before their receives",
     kField<&Options::unclaimed_limit, Size<0>>},
    {"max_peers", "65536", "Most inbound connections",
     kField<&Options::max_peers, Number<1, 1U << 24U>>},
    {"max_handshakes", "1024", "Most inbound connections being set up at once",
     kField<&Options::max_handshakes, Number<1, 1U << 20U>>},
    {"allow", "", "Address ranges that may connect, such as 10.1.0.0/16,fd00::/8; by default all",
     kField<&Options::allow, Ranges>, Change::live},
    {"key_file", "none", "A file of one or two shared keys, of which a peer must prove one",
     kField<&Options::key_file, KeyFilePath>, Change::live},
    {"keyless", "none", "Address ranges of peers that need no key, such as stock nodes",
     kField<&Options::keyless, RangesOrNone>, Change::live},
    {"dialect", "auto", "auto, or stock to speak only the stock protocol",
     kField<&Options::stock_dialect, Word<kIsStock>>},
    {"shared_receives", "auto", "auto, or off to give each connection its own receive buffers",
     kField<&Options::shared_receives, OnUnlessOff>},
    {"memory_windows", "auto", "auto (where they are sound), on or off",
     kField<&Options::memory_windows, Word<kChoices>>},
    {"relaxed_ordering", "auto",
     "auto, or off to make the adapter's writes to memory keep their order on the PCIe bus",
     kField<&Options::relaxed_ordering, OnUnlessOff>},
    {"log", "warning", "off, error, warning, info or debug",
     kField<&Options::log, Word<kLogLevels>>, Change::live},
});

std::string unknown_key(std::string_view key, std::string_view source) {
  const std::string shown = printable(key);
  const OptionInfo& nearest = *std::ranges::min_element(
      kTable, {}, [&](const OptionInfo& row) { return edit_distance(shown, row.key); });
  return text("unknown option \"{}\" in {}; the nearest known one is {}", shown, source,
              nearest.key);
}

// Unknown keys may be another method's. But a slip in one of these would leave a server open to
// all. Returns what may have been meant.
std::optional<std::string_view> guard_resembled_by(std::string_view key) {
  const auto has = [&](std::string_view part) { return key.find(part) != std::string_view::npos; };
  if (has("allow") || edit_distance(key, "allow") <= (key.starts_with('a') ? 2U : 1U)) {
    return "allow=RANGES";
  }
  if (edit_distance(key, "keyless") <= 2 || (has("key") && has("less"))) return "keyless=RANGES";
  const bool is_partition = has("pkey") || has("p_key") || has("partition");
  if (edit_distance(key, "key_file") <= 2 || (has("key") && !is_partition)) return "key_file=PATH";
  return std::nullopt;
}

// Returns a complaint about each unknown key.
Result<std::vector<std::string>> apply(Options& options, std::string_view written,
                                       std::string_view source) {
  const std::vector<Setting> settings = split_settings(written);
  // Repeats of these add up within one source, and replace an earlier source's.
  if (std::ranges::count(settings, "allow", &Setting::key) > 0) options.allow.clear();
  if (std::ranges::count(settings, "keyless", &Setting::key) > 0) options.keyless.clear();

  std::vector<std::string> unknown;
  for (const Setting& setting : settings) {
    const auto* row = std::ranges::find(kTable, setting.key, &OptionInfo::key);
    if (row == kTable.end()) {
      if (const auto meant = guard_resembled_by(setting.key)) {
        return failure(Errc::invalid_argument,
                       "unknown option \"{}\" in {}; write {}, or take it out",
                       printable(setting.key), source, *meant);
      }
      unknown.push_back(unknown_key(setting.key, source));
      continue;
    }
    const std::string value = setting.value.value_or("");
    if (const Status assigned = row->field.read(options, value); !assigned) {
      return failure(Errc::invalid_argument, "bad value \"{}\" for {} in {}: expected {}",
                     printable(value), row->key, source, assigned.error().message);
    }
  }
  return unknown;
}

Status apply_strictly(Options& options, std::string_view written, std::string_view source) {
  const auto unknown = apply(options, written, source);
  if (!unknown) return forward_failure(unknown);
  if (!unknown->empty()) return failure(Errc::invalid_argument, "{}", unknown->front());
  return {};
}

}  // namespace

std::span<const OptionInfo> option_table() { return kTable; }

Options Options::defaults() {
  Options options;
  for (const OptionInfo& row : kTable) {
    if (*row.default_value == '\0') continue;
    const Status assigned = row.field.read(options, row.default_value);
    SLUICE_ASSERT(assigned.has_value());
  }
  return options;
}

Result<ParsedOptions> parse_options(std::string_view from_bmi, std::string_view from_environment) {
  Options options = Options::defaults();
  auto warnings = apply(options, from_bmi, "the BMI options");
  if (!warnings) return forward_failure(warnings);
  return apply_strictly(options, from_environment, "SLUICE_OPTIONS").map([&] {
    return ParsedOptions{std::move(options), std::move(*warnings)};
  });
}

Result<Options> change_options(const Options& in_force, std::string_view written) {
  Options options = in_force;
  const Status applied = apply_strictly(options, written, "the change");
  if (!applied) return forward_failure(applied);
  for (const OptionInfo& row : kTable) {
    if (row.change == Change::live || row.field.write(options) == row.field.write(in_force))
      continue;
    return failure(Errc::invalid_argument, "a change of {} needs a restart", row.key);
  }
  return options;
}

Result<Options> with_keys(Options options) {
  KeyFile& file = options.key_file;
  if (file.path.empty() && !options.keyless.empty()) {
    return failure(Errc::invalid_argument,
                   "keyless is set and key_file is not, so no peer would need a key; set key_file, "
                   "or keyless=none");
  }
  if (file.path.empty() || !file.keys.empty()) return options;
  if (options.stock_dialect) {
    return failure(Errc::invalid_argument,
                   "the stock protocol cannot prove a key; take out dialect=stock or key_file");
  }
  return read_key_file(file.path).map([&](Keys keys) {
    file.keys = std::move(keys);
    return std::move(options);
  });
}

}  // namespace sluice
