// Little-endian fields with no alignment, from which wire layouts are composed.
#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

namespace sluice::wire {

using Bytes = std::span<const std::byte>;
using Space = std::span<std::byte>;

template <std::integral T>
class Little {
 public:
  Little() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): layouts are written like plain structs.
  constexpr Little(T value) : bytes_{in_order(std::bit_cast<Raw>(value))} {}
  [[nodiscard]] constexpr T load() const { return std::bit_cast<T>(in_order(bytes_)); }

 private:
  using Raw = std::array<std::byte, sizeof(T)>;

  static constexpr Raw in_order(Raw raw) {
    if constexpr (std::endian::native == std::endian::big) {
      for (std::size_t i = 0; i < sizeof(T) / 2; ++i) std::swap(raw[i], raw[sizeof(T) - 1 - i]);
    }
    return raw;
  }

  Raw bytes_{};
};

using Le16 = Little<std::uint16_t>;
using Le32 = Little<std::uint32_t>;
using Le64 = Little<std::uint64_t>;

// Padding would leak memory onto the wire.
template <typename T>
concept Layout = std::has_unique_object_representations_v<T> && alignof(T) == 1;

// The caller has checked the length.
template <Layout T>
T load(Bytes bytes, std::size_t offset = 0) {
  T layout;
  std::memcpy(&layout, bytes.data() + offset, sizeof layout);
  return layout;
}

template <Layout T>
void store(Space space, const T& layout, std::size_t offset = 0) {
  std::memcpy(space.data() + offset, &layout, sizeof layout);
}

void append(std::vector<std::byte>& bytes, const Layout auto& layout) {
  bytes.resize(bytes.size() + sizeof layout);
  store(bytes, layout, bytes.size() - sizeof layout);
}

}  // namespace sluice::wire
