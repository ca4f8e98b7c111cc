#include "wire/rails.hpp"

#include <algorithm>

namespace sluice::wire {
namespace {

using PortName = std::array<char, 72>;  // A device's name has at most 63 letters.

struct PortsLayout {
  Header header;
  Le32 count;
  Le32 most_rails;
  PortName port;
};
struct PortAddressLayout {
  PortName port;
  std::array<std::uint8_t, 16> gid;
  std::array<std::uint8_t, 16> ip;
  Le32 megabits_per_second;
  LinkLayer layer;
  std::uint8_t prefix_bits;  // 0 if it has no IP address.
  Le16 pad;
};
struct HailLayout {
  Header header;
  Le64 name;
  Le32 left;
  Le32 pad;
  PortName port;
};
static_assert(sizeof(PortsLayout) == 88 && sizeof(PortAddressLayout) == 112);
static_assert(sizeof(HailLayout) == 96);

constexpr std::size_t place_of_address(std::size_t index) {
  return sizeof(PortsLayout) + (index * sizeof(PortAddressLayout));
}
static_assert(place_of_address(kMostPortAddresses) <= kMessageBytes);

PortName padded(const std::string& name) {
  PortName field{};
  name.copy(field.data(), field.size());
  return field;
}

// It goes into logs and records.
std::string unpadded(const PortName& field) {
  std::string name{field.begin(), std::ranges::find(field, '\0')};
  std::ranges::replace_if(name, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return name;
}

}  // namespace

std::uint64_t name_of(const Identity& identity) {
  const Bytes secret = std::as_bytes(std::span{identity.secret});
  return (load<Le64>(secret).load() ^ load<Le64>(secret, sizeof(Le64)).load()) + identity.rail;
}

std::size_t size_of(const Announcement& announcement) {
  return place_of_address(announcement.addresses.size());
}

void encode(Space space, const Announcement& announcement) {
  const auto count = static_cast<std::uint32_t>(announcement.addresses.size());
  store(space, PortsLayout{header(Type::ports), count, announcement.most_rails,
                           padded(announcement.port)});
  for (std::size_t i = 0; i < count; ++i) {
    const PortAddress& each = announcement.addresses[i];
    const IpRange ip = each.ip.value_or(IpRange{{}, 0});
    store(space,
          PortAddressLayout{padded(each.port), each.gid.bytes, ip.base().bytes,
                            each.megabits_per_second, each.layer,
                            static_cast<std::uint8_t>(ip.prefix_bits()), 0},
          place_of_address(i));
  }
}

void encode(Space space, const Greeting& greeting) {
  std::ranges::fill(space.first(kHailBytes), std::byte{});
  store(space,
        HailLayout{header(Type::hail), greeting.name, greeting.left, 0, padded(greeting.port)});
}

Result<Announcement> decode(const Ports& ports) {
  const auto malformed = [] {
    return failure(Errc::protocol, "the peer's list of ports is malformed");
  };
  if (ports.whole.size() < sizeof(PortsLayout)) return malformed();
  const auto front = load<PortsLayout>(ports.whole);
  const std::size_t count = front.count.load();
  if (count > kMostPortAddresses || ports.whole.size() < place_of_address(count))
    return malformed();

  Announcement announcement{unpadded(front.port), front.most_rails.load(), {}};
  for (std::size_t i = 0; i < count; ++i) {
    const auto each = load<PortAddressLayout>(ports.whole, place_of_address(i));
    PortAddress& address = announcement.addresses.emplace_back(PortAddress{
        unpadded(each.port), each.layer, each.megabits_per_second.load(), Gid{each.gid}, {}});
    if (each.prefix_bits > 0) address.ip = {IpAddress{each.ip}, each.prefix_bits};
  }
  return announcement;
}

Result<Greeting> decode(const Hail& hail) {
  if (hail.whole.size() < kHailBytes)
    return failure(Errc::protocol, "the peer's hail is too short");
  const auto layout = load<HailLayout>(hail.whole);
  return Greeting{layout.name.load(), layout.left.load(), unpadded(layout.port)};
}

}  // namespace sluice::wire
