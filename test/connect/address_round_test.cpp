#include "connect/address_round.hpp"

#include <gtest/gtest.h>

#include <array>

namespace sluice::connect {
namespace {

using namespace std::chrono_literals;

const std::vector<HostPort> kThree{{"a", 1}, {"b", 1}, {"c", 1}};
constexpr Instant kStart{};

TEST(AddressRound, ALoneAddressHasAllTheTimeAndOneTry) {
  AddressRound round{std::span{kThree}.first(1), kStart + 10s};
  EXPECT_EQ(round.patience(10s), std::nullopt);
  EXPECT_TRUE(round.on_failed({Errc::timed_out, ""}, kStart));
}

TEST(AddressRound, SilentOnesAreTriedAgainWithMorePatienceUntilTheDeadline) {
  AddressRound round{kThree, kStart + 10s};
  for (const Duration patience : {1s, 2s}) {
    for (const HostPort& address : kThree) {
      EXPECT_EQ(round.current(), address);
      EXPECT_EQ(round.patience(10s), patience);
      EXPECT_FALSE(round.on_failed({Errc::timed_out, ""}, kStart + 9s));
    }
  }
  EXPECT_TRUE(round.on_failed({Errc::timed_out, ""}, kStart + 10s));
}

TEST(AddressRound, OnlyARefusalAtTheFirstEndsItAfterThatRound) {
  AddressRound round{kThree, kStart + 10s};
  for (const Errc code :
       {Errc::timed_out, Errc::refused, Errc::refused, Errc::refused, Errc::timed_out}) {
    EXPECT_FALSE(round.on_failed({code, ""}, kStart));
  }
  EXPECT_EQ(round.on_failed({Errc::unknown_host, ""}, kStart).value().code, Errc::refused);
}

// Each address fails with its code. Returns whether there is to be another round.
bool goes_on_after(AddressRound& round, const std::array<Errc, 3>& codes, Instant now) {
  std::optional<Error> verdict;
  for (const Errc code : codes) {
    EXPECT_FALSE(verdict);
    if (code == Errc::unreachable) round.hope_for_route(now);
    verdict = round.on_failed({code, ""}, now);
  }
  return !verdict;
}

TEST(AddressRound, MissingRoutesAreWorthMoreRoundsUntilTheyAreDue) {
  constexpr std::array kNoRoutes{Errc::unreachable, Errc::unreachable, Errc::unreachable};
  AddressRound round{kThree, kStart + 10s};
  EXPECT_FALSE(round.hope_for_route(kStart));
  round.expect_routes_by(kStart + 2s);
  EXPECT_TRUE(goes_on_after(round, kNoRoutes, kStart + 1s));
  EXPECT_TRUE(goes_on_after(round, kNoRoutes, kStart + 1s));
  EXPECT_FALSE(goes_on_after(round, kNoRoutes, kStart + 2s));
}

TEST(AddressRound, OnlyARoundWithASilentAddressAddsPatience) {
  AddressRound round{kThree, kStart + 10s};
  round.expect_routes_by(kStart + 2s);
  EXPECT_TRUE(goes_on_after(round, {Errc::unreachable, Errc::refused, Errc::unreachable}, kStart));
  EXPECT_EQ(round.patience(10s), 1s);
  EXPECT_TRUE(goes_on_after(round, {Errc::timed_out, Errc::refused, Errc::unreachable}, kStart));
  EXPECT_EQ(round.patience(10s), 2s);
}

TEST(AddressRound, EverySecondRedialGoesToOneOfTheOthers) {
  AddressRound round{kThree, kStart + 10s};
  EXPECT_FALSE(round.on_failed({Errc::refused, ""}, kStart));
  round.on_reached();
  std::string hosts;
  for (int redial = 0; redial < 6; ++redial)
    hosts += round.alias_for_redial().value_or(kThree[1]).host;
  EXPECT_EQ(hosts, "babcba");
}

}  // namespace
}  // namespace sluice::connect
