#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "soft/control.h"
#include "soft/simulation.hpp"
#include "test/support/manual_clock.hpp"
#include "verbs/port_table.hpp"

namespace sluice::verbs {
namespace {

TEST(Port, AnInfiniBandPortIsKnownByItsIpoibInterface) {
  std::string device = std::filesystem::temp_directory_path() / "sluice-test-XXXXXX";
  ASSERT_NE(mkdtemp(device.data()), nullptr);
  for (const int index : {0, 1}) {
    const std::string interface = device + "/device/net/ib" + std::to_string(index);
    std::filesystem::create_directories(interface);
    std::ofstream{interface + "/dev_port"} << index << '\n';
  }

  EXPECT_THAT(ipoib_interfaces(device, 2), testing::ElementsAre("ib1"));
  EXPECT_THAT(ipoib_interfaces(device + "/absent", 2), testing::IsEmpty());
  std::filesystem::remove_all(device);
}

TEST(Port, InterfacesComeWithTheirSubnets) {
  const std::vector<Interface> interfaces = query_interfaces().value();
  const auto loopback = std::ranges::find(interfaces, "lo", &Interface::name);
  ASSERT_NE(loopback, interfaces.end());
  EXPECT_THAT(loopback->addresses, testing::Contains(IpRange::parse("127.0.0.1/8").value()));
}

TEST(Port, AnInfiniBandSlotThatHoldsOnlyThePrefixIsNoGid) {
  soft::Simulation world;
  world.add_host("profile=mlx5");
  constexpr std::array<std::uint8_t, 16> kPrefixOnly{0xfe, 0x80};
  ASSERT_EQ(sluice_soft_set_gid(0, 1, 1, kPrefixOnly.data(), IBV_GID_TYPE_IB, 0), 0);
  const test::ManualClock clock;
  Log log{clock, LogLevel::off, {}};
  const auto ports = query_ports(*Device::open("soft_mlx5_0", log).value(), {}).value();
  EXPECT_EQ(ports.at(0).gids.size(), 1U);
}

// Two cards of two ports, of which the very first is down.
class TwoCards : public testing::Test {
 protected:
  TwoCards() {
    for (const char* name : {"a:1", "a:2", "b:1", "b:2"}) {
      Port& port = table_.ports.emplace_back();
      port.name = name;
      port.device = port.name.substr(0, 1);
      port.number = port.name.ends_with('1') ? 1 : 2;
      port.state = port.name == "a:1" ? IBV_PORT_DOWN : IBV_PORT_ACTIVE;
      port.gids = {{0, wire::GidKind::infiniband, {}, ""}};
    }
  }

  [[nodiscard]] std::string usable(const char* options) const {
    const auto ports = usable_ports(table_, parse_options(options, "")->options);
    if (!ports) return ports.error().message;
    std::vector<std::string> names;
    for (const Port* port : *ports) names.push_back(port->name);
    return list_text(names);
  }

  [[nodiscard]] std::string awaited(const char* options) const {
    const Port* const port = awaited_port(table_, parse_options(options, "")->options);
    return port == nullptr ? "none" : port->name;
  }

  PortTable table_;
};

TEST_F(TwoCards, StocksPortComesFirst) {
  EXPECT_EQ(usable(""), "b:1, a:2, b:2");
  EXPECT_EQ(usable("ib_port=2"), "a:2, b:2");
  EXPECT_EQ(usable("device=a"), "a:2");
  EXPECT_EQ(usable("device=b:2"), "b:2");
}

TEST_F(TwoCards, APortWithoutThePartitionIsLeftOut) {
  table_.ports[3].pkeys = {0xffff, 0x8007};
  EXPECT_EQ(usable("pkey=7"), "b:2");
  EXPECT_THAT(usable("pkey=8"), testing::StartsWith("a:2 is in no partition"));
}

TEST_F(TwoCards, IwarpIsTheLastResort) {
  table_.ports[2].iwarp = table_.ports[3].iwarp = true;
  EXPECT_EQ(usable(""), "a:2");
  EXPECT_EQ(usable("device=b"), "b:1, b:2");
}

TEST_F(TwoCards, OnlyAPortThatTheOptionsMayMeanIsAwaited) {
  EXPECT_EQ(awaited("device=a:1"), "a:1");
  EXPECT_EQ(awaited("device=lo"), "a:1");  // It exists, and might be a VLAN of that port.
  EXPECT_EQ(awaited("device=nonesuch"), "none");
  EXPECT_EQ(awaited("ib_port=3"), "none");
}

}  // namespace
}  // namespace sluice::verbs
