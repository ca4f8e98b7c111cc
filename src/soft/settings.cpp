#include "soft/settings.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <stdexcept>
#include <string>

namespace sluice::soft {
namespace {

// Linux reports Gigabit Ethernet as one lane of SDR.
constexpr Speed kDefaultSpeed{10, 2, 1};
constexpr auto kSpeeds = std::to_array<Speed>({{1, 1, 1},
                                               kDefaultSpeed,
                                               {20, 2, 2},
                                               {25, 1, 32},
                                               {40, 2, 4},
                                               {50, 1, 64},
                                               {56, 2, 16},
                                               {100, 2, 32},
                                               {200, 2, 64},
                                               {400, 2, 128}});

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find(separator));
    if (!part.empty()) parts.push_back(part);
    text.remove_prefix(std::min(text.size(), part.size() + 1));
  }
  return parts;
}

template <class Table>
std::string names_in(const Table& table) {
  std::string names;
  for (const auto& row : table) names.append(names.empty() ? "" : ", ").append(row.name);
  return names;
}

struct Item {
  std::string_view key;
  std::string_view value;

  [[noreturn]] void reject(const std::string& wanted) const {
    throw std::invalid_argument("bad value '" + std::string(value) + "' for " + std::string(key) +
                                ": expected " + wanted);
  }

  // Decimal or 0x hexadecimal, with an optional K, M or G.
  template <class T = std::uint64_t>
  [[nodiscard]] T number(std::uint64_t least, T most = std::numeric_limits<T>::max()) const {
    const bool hex = value.starts_with("0x");
    const char* const last = value.data() + value.size();
    std::uint64_t result = 0;
    const auto [end, error] =
        std::from_chars(value.data() + (hex ? 2 : 0), last, result, hex ? 16 : 10);
    const std::string_view unit(end, last);
    const int shift = unit == "K" ? 10 : unit == "M" ? 20 : unit == "G" ? 30 : 0;
    if (error != std::errc{} || (shift == 0 && !unit.empty()) ||
        result > (std::uint64_t{most} >> shift) || (result << shift) < least) {
      reject("a number from " + std::to_string(least) +
             (most == kUnlimited ? " up" : " to " + std::to_string(most)));
    }
    return static_cast<T>(result << shift);
  }

  [[nodiscard]] std::chrono::microseconds microseconds() const {
    return std::chrono::microseconds{number(0, 1'000'000U)};
  }

  [[nodiscard]] bool flag() const { return number(0, 1U) == 1; }

  [[nodiscard]] Support support() const {
    if (value != "0" && value != "1" && value != "fail") reject("0, 1 or fail");
    return value == "fail" ? Support::fails : flag() ? Support::works : Support::refused;
  }

  template <class T>
  [[nodiscard]] std::vector<T> list(T most) const {
    std::vector<T> numbers;
    for (const auto part : split(value, '+')) numbers.push_back(Item{key, part}.number(1, most));
    if (numbers.empty()) reject("numbers joined by '+'");
    return numbers;
  }
};

// The last value of a list stands for all that follow.
template <class T>
T nth_or_last(const std::vector<T>& values, std::size_t index) {
  return values[std::min(index, values.size() - 1)];
}

void set_profile(Settings& settings, const Item& item) {
  const std::string wanted = "one of " + names_in(profiles()) + ", or up to 8 joined by '+'";
  std::vector<Profile> chosen;
  for (const auto name : split(item.value, '+')) {
    const auto found = std::ranges::find(profiles(), name, &Profile::name);
    if (found == profiles().end()) item.reject(wanted);
    chosen.push_back(*found);
  }
  if (chosen.empty() || chosen.size() > kMaxDevices) item.reject(wanted);
  settings.profile = nth_or_last(chosen, settings.device);
  settings.devices = static_cast<std::uint32_t>(chosen.size());
}

void set_speeds(Settings& settings, const Item& item) {
  settings.speeds.clear();
  for (const std::uint32_t gigabits : item.list(~0U)) {
    const auto* found = std::ranges::find(kSpeeds, gigabits, &Speed::gigabits);
    if (found == kSpeeds.end())
      item.reject("1, 10, 20, 25, 40, 50, 56, 100, 200 or 400 for each port");
    settings.speeds.push_back(*found);
  }
}

void set_handshake_timer(Settings& settings, const Item& item) {
  settings.handshake_timer = std::chrono::milliseconds(item.number(1, 3'600'000U));
}

// An adapter whose ports are of one kind only is left as it is.
void set_link_layer(Settings& settings, const Item& item) {
  if (item.value != "ethernet" && item.value != "infiniband") item.reject("ethernet or infiniband");
  Profile& profile = settings.profile;
  if (!profile.either_link_layer) return;
  const bool ethernet = item.value == "ethernet";
  profile.transport = ethernet ? Transport::roce : Transport::infiniband;
  profile.mtu_bytes = ethernet ? 1024 : 4096;
}

void set_vendor(Settings& settings, const Item& item) {
  settings.profile.vendor_id = item.number(0, 0xffffffU);
  settings.profile.device_prefix = "soft_rdma";
}

void set_windows(Settings& settings, const Item& item) {
  Profile& profile = settings.profile;
  if (item.flag() == profile.has_windows()) return;
  profile.windows = item.flag() ? Windows::counted : Windows::none;
  profile.memory_extensions = item.flag();
}

void set_max_message(Settings& settings, const Item& item) {
  const std::uint32_t bytes = item.number(0, ~0U);
  settings.reports_max_message = bytes != 0;
  if (bytes != 0) settings.profile.max_message_bytes = bytes;
}

void set_inline_fails(Settings& settings, const Item& item) {
  settings.overlong_inline = item.flag() ? Support::fails : Support::refused;
}

void set_mtu(Settings& settings, const Item& item) {
  settings.profile.mtu_bytes = item.number(256, 4096U);
  if (!std::has_single_bit(settings.profile.mtu_bytes)) item.reject("a power of two");
}

struct Option {
  std::string_view name;
  void (*apply)(Settings&, const Item&);
};

// Applied in this order, so that later keys override the profile wherever it is named.
constexpr auto kOptions = std::to_array<Option>({
    {"profile", set_profile},
    {"link_layer", set_link_layer},
    {"vendor", set_vendor},
    {"part", [](auto& s, const Item& i) { s.profile.part_id = i.number(0, ~0U); }},
    {"send_queue", [](auto& s, const Item& i) { s.send_queue = i.number(1); }},
    {"true_send_queue", [](auto& s, const Item& i) { s.true_send_queue = i.number(1); }},
    {"refuse_every", [](auto& s, const Item& i) { s.refuse_every = i.number(0); }},
    {"true_sge", [](auto& s, const Item& i) { s.true_sge = i.number(1); }},
    {"true_inline", [](auto& s, const Item& i) { s.true_inline_bytes = i.number(0); }},
    {"true_invalidate", [](auto& s, const Item& i) { s.profile.invalidate = i.support(); }},
    {"true_empty_write", [](auto& s, const Item& i) { s.profile.empty_write = i.support(); }},
    {"true_bind", [](auto& s, const Item& i) { s.profile.bind = i.support(); }},
    {"true_inline_fails", set_inline_fails},
    {"early_completion", [](auto& s, const Item& i) { s.profile.early_completion = i.flag(); }},
    {"strict_fields", [](auto& s, const Item& i) { s.strict_fields = i.flag(); }},
    {"max_sge", [](auto& s, const Item& i) { s.profile.max_sge = i.number(1, kMaxSge); }},
    {"max_inline", [](auto& s, const Item& i) { s.profile.max_inline_bytes = i.number(0, 4096U); }},
    {"max_cqe", [](auto& s, const Item& i) { s.profile.max_cqe = i.number(1, 1U << 24); }},
    {"max_message", set_max_message},
    {"srq", [](auto& s, const Item& i) { s.profile.srq = i.flag(); }},
    {"windows", set_windows},
    {"lock_limit", [](auto& s, const Item& i) { s.lock_limit_bytes = i.number(0); }},
    {"rings", [](auto& s, const Item& i) { s.pins_rings = i.flag(); }},
    {"mtu", set_mtu},
    {"devices", [](auto& s, const Item& i) { s.devices = i.number(0, kMaxDevices); }},
    {"ports", [](auto& s, const Item& i) { s.ports = i.number(1, kMaxPorts); }},
    {"port_down", [](auto& s, const Item& i) { s.ports_down = i.list(s.devices * s.ports); }},
    {"fabrics", [](auto& s, const Item& i) { s.fabrics = i.list(~0U); }},
    {"speeds", set_speeds},
    {"rates", [](auto& s, const Item& i) { s.rates = i.list(~0U); }},
    {"handshake_timer_ms", set_handshake_timer},
    {"registration_us", [](auto& s, const Item& i) { s.registration_time = i.microseconds(); }},
    {"qp_command_us", [](auto& s, const Item& i) { s.qp_command_time = i.microseconds(); }},
    {"pkeys", [](auto& s, const Item& i) { s.pkeys = i.list<std::uint16_t>(0xffff); }},
    {"stats", [](auto& s, const Item& i) { s.stats = i.flag(); }},
});

Item to_item(std::string_view text) {
  const std::string_view key = text.substr(0, text.find('='));
  if (std::ranges::find(kOptions, key, &Option::name) == kOptions.end()) {
    throw std::invalid_argument("unknown key '" + std::string(key) + "': the keys are " +
                                names_in(kOptions));
  }
  return {key, text.substr(std::min(text.size(), key.size() + 1))};
}

}  // namespace

Settings Settings::parse(std::string_view text, std::uint32_t device) {
  std::vector<Item> items;
  for (const auto part : split(text, ',')) items.push_back(to_item(part));

  Settings settings{
      .device = device, .profile = profiles().front(), .fabrics = {1}, .speeds = {kDefaultSpeed}};
  for (const Option& option : kOptions) {
    for (const Item& item : items) {
      if (item.key == option.name) option.apply(settings, item);
    }
  }
  if (settings.pkeys.empty()) {
    settings.pkeys = {0xffff};
    if (settings.profile.transport == Transport::infiniband) settings.pkeys.push_back(0x8001);
  }
  return settings;
}

std::uint32_t Settings::fabric_of(std::uint32_t port) const {
  return nth_or_last(fabrics, device * ports + port - 1);
}

std::uint32_t Settings::rate_of(std::uint32_t port) const {
  return nth_or_last(rates, device * ports + port - 1);
}

Speed Settings::speed_of(std::uint32_t port) const {
  return nth_or_last(speeds, device * ports + port - 1);
}

}  // namespace sluice::soft
