#include "verbs/providers.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

namespace sluice::verbs {
namespace {

using enum Feature;

constexpr std::uint32_t kMellanox = 0x02c9;
constexpr std::uint32_t kSoftRoce = 0xffffff;

struct ProviderRow {
  std::uint32_t vendor;
  std::uint32_t first_part;
  std::uint32_t last_part;
  Provider provider;
};

constexpr Provider kMlx5{
    {inline_data, empty_write, invalidate, window}, Make::hardware, Call::quiet, Call::quiet};
constexpr Provider kMlx4{kMlx5.features, Make::hardware, Call::quiet, Call::unknown, false};
constexpr Provider kRxe{
    {inline_data, empty_write, invalidate}, Make::soft_roce, Call::unknown, Call::quiet};
constexpr std::uint32_t kAny = UINT32_MAX;

// The first row that fits counts.
constexpr auto kProviders = std::to_array<ProviderRow>({
    {kMellanox, 23108, 25218, {{inline_data}}},  // mthca fails an empty write.
    {kMellanox, 25408, 26488, kMlx4},            // ConnectX and ConnectX-2
    {kMellanox, 4098, 4112, kMlx4},              // ConnectX-3
    {kMellanox, 0, kAny, kMlx5},
    {0x8086, 0, kAny, {{inline_data, empty_write, empty_read}}},  // irdma
    {0x14e4, 0, kAny, {{inline_data, empty_write}}},  // bnxt_re garbles a send with invalidate.
    {0x1425, 0, kAny, {{inline_data, empty_read}}},   // cxgb4
    {0x19e5, 0, kAny, {{inline_data, empty_write}}},  // hns
    {0x1077, 0, kAny, {{inline_data}}},               // qedr
    {0x1ded, 0, kAny, {{inline_data, empty_read}}},   // erdma
    {0x10df, 0, kAny, {{inline_data}}},               // ocrdma
    {0x626d74, 0, kAny, {{inline_data, empty_read}, Make::software}},  // siw
    {0x1175, 0, kAny, {{inline_data, empty_write}, Make::software}},   // hfi1 and qib
    {kSoftRoce, 0, kAny, kRxe},
});

// Its poll then prints, or sleeps, when a completion has failed.
bool is_mlx5_debugged() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the provider reads them likewise.
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
  return is_set("MLX5_DEBUG_FILE") || is_set("MLX5_FREEZE_ON_ERROR_CQE");
}

}  // namespace

Provider identify_provider(const ibv_device_attr& limits, std::string_view device_name) {
  // Older kernels give Soft-RoCE no vendor.
  if (limits.vendor_id == 0 && device_name.find("rxe") != std::string_view::npos) return kRxe;
  const auto* const row = std::ranges::find_if(kProviders, [&](const ProviderRow& candidate) {
    return candidate.vendor == limits.vendor_id && candidate.first_part <= limits.vendor_part_id &&
           limits.vendor_part_id <= candidate.last_part;
  });
  Provider provider = row == kProviders.end() ? Provider{} : row->provider;
  if (limits.vendor_id == kMellanox && is_mlx5_debugged()) provider.poll = Call::unknown;
  return provider;
}

}  // namespace sluice::verbs
