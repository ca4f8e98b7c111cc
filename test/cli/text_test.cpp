// What the program reads from people and shows to them.

#include <gtest/gtest.h>

#include <cstdlib>

#include "cli/environment.hpp"
#include "cli/fabric.hpp"
#include "cli/failure.hpp"
#include "cli/units.hpp"

namespace sluice::cli {
namespace {

using namespace std::chrono_literals;

TEST(Units, SizesAreBinaryUnlessTheySayOtherwise) {
  EXPECT_EQ(parse_bytes("0"), 0U);
  EXPECT_EQ(parse_bytes("16777217"), (16 * kMiB) + 1);
  for (const char* text : {"64M", "64m", "64MiB", "64 MiB", "65536K"}) {
    EXPECT_EQ(parse_bytes(text), 64 * kMiB) << text;
  }
  EXPECT_EQ(parse_bytes("1.5K"), 1536U);
  EXPECT_EQ(parse_bytes("10GB"), 10'000'000'000U);
}

TEST(Units, BadSizesAreRefused) {
  for (const char* text : {"", "M", "-1", "1X", "1 2", "1e3", "nan", "inf", "99999999T", "0x10"}) {
    EXPECT_THROW(parse_bytes(text), UsageError) << text;
  }
}

TEST(Units, DurationsAreSecondsUnlessTheySayOtherwise) {
  EXPECT_EQ(parse_duration("5"), 5s);
  EXPECT_EQ(parse_duration("0.25s"), 250ms);
  EXPECT_EQ(parse_duration("250ms"), 250ms);
  EXPECT_EQ(parse_duration("20m"), 20min);
  for (const char* text : {"", "0", "-1s", "5d", "9999999h"}) {
    EXPECT_THROW(parse_duration(text), UsageError) << text;
  }
}

TEST(Units, FiguresAreShownInTheUnitThatFits) {
  EXPECT_EQ(format_bytes(0), "0 B");
  EXPECT_EQ(format_bytes(256 * kKiB), "256 KiB");
  EXPECT_EQ(format_bytes(1536 * kMiB), "1.50 GiB");
  EXPECT_EQ(format_duration(12345us), "12.3 ms");
  EXPECT_EQ(format_count(1234567), "1,234,567");
}

TEST(OptionVariable, ReplacesOneKeyAndKeepsTheRest) {
  constexpr OptionVariable kVariable{"SLUICE_TEST_LIST"};
  setenv("SLUICE_TEST_LIST", "max_window=9, window = 2,,log=debug", 1);
  EXPECT_EQ(kVariable.get("window"), "2");
  EXPECT_EQ(kVariable.get("max"), std::nullopt);

  kVariable.set("window", "4");
  EXPECT_EQ(kVariable.text(), "max_window=9,log=debug,window=4");
}

TEST(OptionVariable, IsDividedAsTheMethodDividesIt) {
  constexpr OptionVariable kVariable{"SLUICE_TEST_LIST"};
  setenv("SLUICE_TEST_LIST", "Send-Window=8 log=info; allow=10.0.0.0/8,fd00::/8 stray=", 1);
  EXPECT_EQ(kVariable.get("send_window"), "8");
  EXPECT_EQ(kVariable.get("log"), "info");

  kVariable.set("send_window", "4");
  EXPECT_EQ(kVariable.text(), "log=info,allow=10.0.0.0/8,fd00::/8,stray=,send_window=4");
}

TEST(Address, NeedsASchemeAHostAndAPort) {
  for (const char* text : {"ib://h:1", "rdma://10.0.0.1:65535/orangefs", "ib-east://h:3335"}) {
    EXPECT_NO_THROW(check_address(text)) << text;
  }
  for (const char* text : {"", "ib", "h:1", "tcp://h:1", "ib://h", "ib://:1", "ib://h:", "ib://h:0",
                           "ib://h:65536", "ib://h:1x"}) {
    EXPECT_THROW(check_address(text), UsageError) << text;
  }
}

}  // namespace
}  // namespace sluice::cli
