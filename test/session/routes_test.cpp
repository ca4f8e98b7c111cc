#include "session/routes.hpp"

#include <gmock/gmock.h>

#include "session/rail_planner.hpp"

namespace sluice::session {
namespace {

using testing::ElementsAre;

wire::PortAddress roce(const char* port, const char* subnet, std::uint32_t gigabits = 100) {
  const IpRange ip = IpRange::parse(subnet).value();
  return {port, wire::LinkLayer::ethernet, 1000 * gigabits, ip.base(), ip};
}

wire::PortAddress infiniband(const char* port, const char* gid) {
  return {port, wire::LinkLayer::infiniband, 100'000, IpAddress::parse(gid).value(), std::nullopt};
}

// The first port of each is the first rail.
std::vector<std::string> chosen(const wire::PortAddresses& ours, const wire::PortAddresses& theirs,
                                Addressing addressing = Addressing::by_gid) {
  const PortPair first{ours.front().port, theirs.front().port};
  std::vector<PortPair> pairs{first};
  for (const Route& route :
       possible_routes(ours, theirs, Yardstick::of(first, ours, theirs).value(), addressing)) {
    pairs.push_back(route.ports());
  }
  std::vector<std::string> names;
  for (const PortPair& pair : cover_ports(pairs, 16)) names.push_back(pair.ours + pair.theirs);
  return names;
}

TEST(Routes, PortsPairByTheirSubnetsWhateverTheirOrder) {
  EXPECT_THAT(
      chosen({roce("a", "10.0.1.1/24"), roce("b", "10.0.2.1/24"), roce("c", "10.0.3.1/24")},
             {roce("X", "10.0.1.2/24"), roce("Y", "10.0.3.2/24"), roce("Z", "10.0.2.2/24")}),
      ElementsAre("aX", "bZ", "cY"));
}

TEST(Routes, OtherSubnetsAreTriedOnlyIfTheFirstRailIsRouted) {
  const wire::PortAddresses ours{roce("a", "10.0.1.1/24"), roce("b", "10.0.2.1/24")};
  EXPECT_THAT(chosen(ours, {roce("X", "10.0.1.2/24"), roce("Y", "10.0.9.2/24")}),
              ElementsAre("aX"));
  EXPECT_THAT(chosen(ours, {roce("X", "10.0.8.2/24"), roce("Y", "10.0.9.2/24")}),
              ElementsAre("aX", "bY"));
}

TEST(Routes, APortOfLessThanAQuarterOfTheSpeedIsLeftOut) {
  const auto with = [](std::uint32_t gigabits) {
    return chosen({roce("a", "10.0.1.1/24"), roce("b", "10.0.2.1/24")},
                  {roce("X", "10.0.1.2/24"), roce("Y", "10.0.2.2/24", gigabits)});
  };
  EXPECT_THAT(with(25), ElementsAre("aX", "bY"));
  EXPECT_THAT(with(10), ElementsAre("aX"));
}

TEST(Routes, AFarPortThatHasNoIpRouteIsCalledAtTheFirstAddress) {
  const auto with_ip = [](const char* port, const char* gid, const char* subnet) {
    wire::PortAddress address = infiniband(port, gid);
    address.ip = IpRange::parse(subnet).value();
    return address;
  };
  const wire::PortAddresses theirs{with_ip("X", "fe80::8", "10.0.1.2/24"),
                                   with_ip("Y", "fe80::9", "10.0.2.2/24")};
  const auto calls_far_port = [&](const wire::PortAddress& second) {
    const wire::PortAddresses ours{with_ip("a", "fe80::1", "10.0.1.1/24"), second};
    const RailHistory history;
    RailPlanner planner{{nullptr, {}, {"a"}, {theirs[0].ip.value().base(), 1}}, ours, history};
    planner.on_announced({"a", "X"}, {"X", 2, theirs}, ours);
    return planner.missing({{"a", "X"}}, ours, 2, {}).at(0).calls_far_port;
  };
  EXPECT_TRUE(calls_far_port(with_ip("b", "fe80::2", "10.0.2.1/24")));
  EXPECT_FALSE(calls_far_port(infiniband("b", "fe80::2")));
}

TEST(Routes, PortsThatAreLeftOverShareOneOfThePeers) {
  EXPECT_THAT(
      chosen({roce("a", "10.0.1.1/24")}, {roce("X", "10.0.1.2/24"), roce("Y", "10.0.1.3/24")}),
      ElementsAre("aX", "aY"));
}

TEST(Routes, InfinibandPairsByPrefixAndNeedsAddressesForRdmaCm) {
  const wire::PortAddresses ours{infiniband("a", "fe80::1"), infiniband("b", "fec0::2"),
                                 roce("c", "10.0.1.1/24")};
  const wire::PortAddresses theirs{infiniband("X", "fe80::3"), roce("Y", "10.0.1.2/24"),
                                   infiniband("Z", "fec0::4")};
  EXPECT_THAT(chosen(ours, theirs), ElementsAre("aX", "bZ"));
  EXPECT_THAT(chosen(ours, theirs, Addressing::by_ip), ElementsAre("aX"));
}

}  // namespace
}  // namespace sluice::session
