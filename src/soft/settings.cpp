#include "soft/settings.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <charconv>
#include <stdexcept>
#include <string>

namespace sluice::soft {
namespace {

// clang-format off
constexpr std::array kProfiles{
    Profile{.name = "mlx5", .device_prefix = "soft_mlx5_", .transport = Transport::infiniband,
            .vendor_id = 0x02c9, .part_id = 4123, .codes = {ENOMEM, ENOMEM, ENOMEM, EINVAL, 0},
            .max_qp_wr = 32768, .max_sge = 30, .max_inline_bytes = 956, .max_cqe = 4194303,
            .max_message_bytes = 1U << 30, .mtu_bytes = 4096,
            .srq = true, .windows = true, .rounds_depth_up = true, .rxe_quirks = false},
    Profile{.name = "tavor", .device_prefix = "soft_mthca", .transport = Transport::infiniband,
            .vendor_id = 0x02c9, .part_id = 23108, .codes = {-1, -1, -1, -1, 0},
            .max_qp_wr = 65535, .max_sge = 28, .max_inline_bytes = 1024, .max_cqe = 131071,
            .max_message_bytes = 1U << 31, .mtu_bytes = 2048,
            .srq = true, .windows = false, .rounds_depth_up = false, .rxe_quirks = false},
    Profile{.name = "cxgb4", .device_prefix = "soft_cxgb4_", .transport = Transport::iwarp,
            .vendor_id = 0x1425, .part_id = 0x6407,
            .codes = {-ENOMEM, -EINVAL, -EMSGSIZE, -EINVAL, -EINVAL},
            .max_qp_wr = 8192, .max_sge = 4, .max_inline_bytes = 256, .max_cqe = 65519,
            .max_message_bytes = ~0U, .mtu_bytes = 1024,
            .srq = false, .windows = false, .rounds_depth_up = false, .rxe_quirks = false},
    Profile{.name = "rxe", .device_prefix = "soft_rxe", .transport = Transport::roce,
            .vendor_id = 0xffffff, .part_id = 0, .codes = {ENOMEM, EINVAL, EINVAL, EINVAL, 0},
            .max_qp_wr = 1048576, .max_sge = 32, .max_inline_bytes = 512, .max_cqe = 32767,
            .max_message_bytes = 8U << 20, .mtu_bytes = 1024,
            .srq = true, .windows = true, .rounds_depth_up = false, .rxe_quirks = true},
};
// clang-format on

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

  [[nodiscard]] bool flag() const { return number(0, 1U) == 1; }

  template <class T>
  [[nodiscard]] std::vector<T> list(T most) const {
    std::vector<T> numbers;
    for (const auto part : split(value, '+')) numbers.push_back(Item{key, part}.number(1, most));
    if (numbers.empty()) reject("numbers joined by '+'");
    return numbers;
  }
};

void set_profile(Settings& settings, const Item& item) {
  const auto* found = std::ranges::find(kProfiles, item.value, &Profile::name);
  if (found == kProfiles.end()) item.reject("one of " + names_in(kProfiles));
  settings.profile = *found;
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
    {"send_queue", [](auto& s, const Item& i) { s.send_queue = i.number(1); }},
    {"true_send_queue", [](auto& s, const Item& i) { s.true_send_queue = i.number(1); }},
    {"refuse_every", [](auto& s, const Item& i) { s.refuse_every = i.number(0); }},
    {"true_sge", [](auto& s, const Item& i) { s.true_sge = i.number(1); }},
    {"true_inline", [](auto& s, const Item& i) { s.true_inline_bytes = i.number(0); }},
    {"true_invalidate", [](auto& s, const Item& i) { s.true_invalidate = i.flag(); }},
    {"max_sge", [](auto& s, const Item& i) { s.profile.max_sge = i.number(1, kMaxSge); }},
    {"max_inline", [](auto& s, const Item& i) { s.profile.max_inline_bytes = i.number(0, 4096U); }},
    {"max_cqe", [](auto& s, const Item& i) { s.profile.max_cqe = i.number(1, 1U << 24); }},
    {"max_message", [](auto& s, const Item& i) { s.profile.max_message_bytes = i.number(1, ~0U); }},
    {"srq", [](auto& s, const Item& i) { s.profile.srq = i.flag(); }},
    {"windows", [](auto& s, const Item& i) { s.profile.windows = i.flag(); }},
    {"lock_limit", [](auto& s, const Item& i) { s.lock_limit_bytes = i.number(0); }},
    {"mtu", set_mtu},
    {"devices", [](auto& s, const Item& i) { s.devices = i.number(0, kMaxDevices); }},
    {"ports", [](auto& s, const Item& i) { s.ports = i.number(1, kMaxPorts); }},
    {"port_down", [](auto& s, const Item& i) { s.ports_down = i.list(s.devices * s.ports); }},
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

Settings Settings::parse(std::string_view text) {
  std::vector<Item> items;
  for (const auto part : split(text, ',')) items.push_back(to_item(part));

  Settings settings{.profile = kProfiles.front()};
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

}  // namespace sluice::soft
