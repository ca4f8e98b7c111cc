#include <gmock/gmock.h>

#include "cli/doctor/checks.hpp"

namespace sluice::cli::doctor {
namespace {

std::vector<Finding> findings_for(const char* first_subnet, const char* second_subnet) {
  verbs::Port first;
  verbs::Port second;
  first.interfaces = {{"one", {IpRange::parse(first_subnet).value()}}};
  second.interfaces = {{"other", {IpRange::parse(second_subnet).value()}}};
  Report report{false};
  check_subnets(report, {&first, &second});
  return report.findings();
}

TEST(Subnets, TwoPortsInOneAreNamed) {
  const std::vector<Finding> found = findings_for("192.0.2.1/24", "192.0.2.7/24");
  ASSERT_EQ(found.size(), 1U);
  EXPECT_THAT(found[0].fact, testing::StartsWith("one and other are in one subnet"));
}

TEST(Subnets, SeparateAndLinkLocalOnesAreNot) {
  EXPECT_TRUE(findings_for("192.0.2.1/25", "192.0.2.129/25").empty());
  EXPECT_TRUE(findings_for("fe80::1/64", "fe80::2/64").empty());
}

}  // namespace
}  // namespace sluice::cli::doctor
