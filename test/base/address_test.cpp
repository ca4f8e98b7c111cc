#include <gmock/gmock.h>

#include "base/bmi_address.hpp"

namespace sluice {
namespace {

std::string read_address(std::string_view written) {
  const auto parsed = parse_bmi_address(written, "ib");
  return parsed ? parsed->to_string() : parsed.error().message;
}

bool in_range(std::string_view range, std::string_view address) {
  return IpRange::parse(range).value().contains(IpAddress::parse(address).value());
}

TEST(BmiAddress, TakesEveryFormThatBmiHas) {
  for (const char* written : {"ib://host:3335", "ib://host:3335/", "ib://host:3335/fs:name",
                              "ib-zone1://host:3335", "tcp://other:1,ib://host:3335,ib://later:2",
                              "tcp://ib:1, ib://host:3335\n", "myib://other:1\tib://host:3335"}) {
    EXPECT_EQ(read_address(written), "host:3335") << written;
  }
  EXPECT_EQ(read_address("ib://[fd00::1]:1/fs"), "[fd00::1]:1");
}

TEST(BmiAddress, SaysWhatIsWrong) {
  using testing::HasSubstr;
  EXPECT_THAT(read_address("ib://host"), HasSubstr("has no port"));
  EXPECT_THAT(read_address("ib://[::1]"), HasSubstr("has no port"));
  EXPECT_THAT(read_address("ib://:1"), HasSubstr("has no host"));
  EXPECT_THAT(read_address("ib:///host:1"), HasSubstr("has no port"));
  EXPECT_THAT(read_address("ib://fd00::1:1"), HasSubstr("brackets"));
  for (const char* written : {"ib://h:", "ib://h:0", "ib://h:65536", "ib://h:-1", "ib://h:1x"}) {
    EXPECT_THAT(read_address(written), HasSubstr("port from 1 to 65535")) << written;
  }
  for (const char* written :
       {"", "tcp://h:1", "ib:/h:1", "ib-://h:1", "ib-a.b://h:1", "ibx://h:1"}) {
    EXPECT_FALSE(find_scheme_entry(written, "ib")) << written;
  }
}

TEST(IpRange, ContainsExactlyItsPrefix) {
  EXPECT_TRUE(in_range("10.1.2.0/23", "10.1.3.255"));
  EXPECT_FALSE(in_range("10.1.2.0/23", "10.1.4.0"));
  EXPECT_TRUE(in_range("10.1.*", "10.1.200.7"));
  EXPECT_FALSE(in_range("10.1.*", "10.10.0.1"));
  EXPECT_TRUE(in_range("10.1.2.3", "::ffff:10.1.2.3"));
  EXPECT_FALSE(in_range("0.0.0.0/0", "fd00::1"));
  EXPECT_TRUE(in_range("fd00::/8", "fdff::1"));
  EXPECT_TRUE(in_range("*", "fd00::1"));
  for (const char* bad : {"", "10.1", "10.*.2.3", "1.2.3.4.*", "10.0.0.0/", "10.0.0.0/255.0.255.0",
                          "::/129", "host"}) {
    EXPECT_FALSE(IpRange::parse(bad)) << bad;
  }
}

}  // namespace
}  // namespace sluice
