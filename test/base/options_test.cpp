#include "base/options.hpp"

#include <gmock/gmock.h>

namespace sluice {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Options from_environment(std::string_view written) {
  const auto parsed = parse_options("", written);
  EXPECT_TRUE(parsed) << written << ": " << parsed.error().message;
  return parsed ? parsed->options : Options{};
}

std::string complaint(std::string_view from_bmi, std::string_view written) {
  const auto parsed = parse_options(from_bmi, written);
  return parsed ? "accepted" : parsed.error().message;
}

TEST(Options, EveryDefaultInTheTableIsValid) {
  for (const OptionInfo& row : option_table()) {
    Options options = Options::defaults();
    if (*row.default_value != '\0') {
      EXPECT_TRUE(row.field.read(options, row.default_value)) << row.key;
    }
    EXPECT_EQ(row.field.write(options), row.default_value);
    EXPECT_EQ(options, Options::defaults()) << row.key;
  }
  EXPECT_EQ(Options::defaults().peer_timeout.count(), 10000);
}

TEST(Options, AsPeopleTypeThemTheyMeanTheSame) {
  const Options clean = from_environment("send_window=4,pinned_limit=67108864,dialect=stock");
  EXPECT_EQ(clean.send_window, 4);
  EXPECT_EQ(clean.pinned_limit, 64 * kMiB);
  EXPECT_TRUE(clean.stock_dialect);
  for (const char* typed : {
           "SEND_WINDOW=4,Pinned_Limit=64M,DIALECT=Stock",
           " send_window = 4 , pinned_limit = 64 MiB , dialect = stock , ",
           "\"send_window=4,pinned_limit=64MB,dialect=stock\"",
           "send_window='4',pinned_limit=\"64m\",dialect='stock'",
           "send-window=4 pinned-limit=0.0625G dialect=stock",
           "send_window=0x4;pinned_limit=65536k;dialect=stock\r\n",
           ",,send_window=9,send_window=4,\npinned_limit=64Mi,dialect=stock",
           "\ufeffsend_window=4,\u00a0pinned_limit=\u201c64M\u201d,dialect=stock",
       }) {
    EXPECT_EQ(from_environment(typed), clean) << typed;
  }
}

TEST(Options, TheEnvironmentOverridesKeyByKey) {
  const auto parsed = parse_options("ib_port = 2,send_window=8,allow=10.0.0.0/8",
                                    "send_window=4,allow=192.168.0.0/16");
  ASSERT_TRUE(parsed);
  EXPECT_EQ(parsed->options.ib_port, 2);
  EXPECT_EQ(parsed->options.send_window, 4);
  EXPECT_THAT(parsed->options.allow, ElementsAre(IpRange::parse("192.168.0.0/16")));
}

TEST(Options, AllowTakesAListInAnyForm) {
  const Options clean = from_environment("allow=10.1.0.0/16,fd00::/8,log=info");
  EXPECT_THAT(clean.allow, ElementsAre(IpRange::parse("10.1.*"), IpRange::parse("fd00::/8")));
  EXPECT_EQ(clean.log, LogLevel::info);
  for (const char* typed :
       {"allow=\"10.1.0.0/16, fd00::/8\",log=info", "log=info allow=10.1.*.* allow=FD00::/8",
        "allow=10.1.0.0/255.255.0.0;fd00::/8 log=info"}) {
    EXPECT_EQ(from_environment(typed), clean) << typed;
  }
}

TEST(Options, DeviceTakesAListInAnyForm) {
  const Options clean = from_environment("device=mlx5_0,mlx5_1:2,rails=2");
  EXPECT_THAT(clean.devices, ElementsAre("mlx5_0", "mlx5_1:2"));
  EXPECT_EQ(clean.rails, 2);
  for (const char* typed : {"device=\"mlx5_0, MLX5_1:2\",rails=2", "rails=2 device=mlx5_0 mlx5_1:2",
                            "device=eth0,rails=2;device=mlx5_0;mlx5_1:2"}) {
    EXPECT_EQ(from_environment(typed), clean) << typed;
  }
}

TEST(Options, RailsCanBeTurnedOffByAWord) {
  EXPECT_EQ(from_environment("rails=off"), from_environment("rails=1"));
  EXPECT_EQ(from_environment("rails=on"), Options::defaults());
}

TEST(Options, AnUnknownKeyWarnsFromBmiAndFailsFromTheEnvironment) {
  const auto parsed = parse_options("send_windw=4,ib_port=2", "");
  ASSERT_TRUE(parsed);
  EXPECT_EQ(parsed->options.ib_port, 2);
  EXPECT_THAT(parsed->warnings, ElementsAre(AllOf(HasSubstr("\"send_windw\""),
                                                  HasSubstr("nearest known one is send_window"))));
  EXPECT_THAT(complaint("", "send_windw=4"), HasSubstr("\"send_windw\" in SLUICE_OPTIONS"));
}

TEST(Options, ASlipInAllowIsAnErrorFromBmiToo) {
  for (const char* slip : {"alow=10.0.0.0/8", "allwo=10.0.0.0/8", "allowed_hosts=10.0.0.0/8",
                           "allow:10.0.0.0/8", "log=info,ib-allow=10.*"}) {
    EXPECT_THAT(complaint(slip, ""), HasSubstr("write allow=RANGES")) << slip;
  }
  EXPECT_TRUE(parse_options("flow=1", ""));
}

TEST(Options, SoIsASlipInKeyFileOrKeyless) {
  for (const char* slip :
       {"keyfile=/k", "kye_file=/k", "key=/k", "key_file:/k", "key_path=/k", "shared_key=/k",
        "keys_file=/k", "ky_file=/k", "log=info,ib-key-file=/k"}) {
    EXPECT_THAT(complaint(slip, ""), HasSubstr("write key_file=PATH")) << slip;
  }
  for (const char* slip : {"keyles=10.*", "key_less=10.*", "kyeless=10.*", "keyless_hosts=10.*"}) {
    EXPECT_THAT(complaint(slip, ""), HasSubstr("write keyless=RANGES")) << slip;
  }
  EXPECT_TRUE(parse_options("p_key=1,pkey_index=0,log_file=/l", ""));
}

TEST(Options, AreWrittenAsTheyCouldBeTyped) {
  const Options set = from_environment(
      "device=a,b:2,rails=2,ib_port=2,pkey=0x8001,spin_us=0,pinned_limit=1536K,copy_limit=0,"
      "bulk_limit=20001,allow=10.1.*,::1,fd00::/8,*,::ffff:0:0/90,key_file=/A b,keyless=10.0.0.1,"
      "10.0.0.2,dialect=stock,shared_receives=no,memory_windows=1,log=warn");
  std::string written;
  for (const OptionInfo& row : option_table()) {
    const std::string value = row.field.write(set);
    if (!value.empty()) written += text("{}={},", row.key, value);
  }
  EXPECT_THAT(written, HasSubstr("allow=10.1.0.0/16,::1,fd00::/8,*,"));
  EXPECT_EQ(from_environment(written), set) << written;
}

TEST(Options, ALaterNoneTakesBackKeyless) {
  EXPECT_EQ(from_environment("keyless=10.*,log=warning,keyless=None"), Options::defaults());
}

TEST(Options, OnlySomeCanChangeWhileRunning) {
  const Options before = from_environment("allow=10.*,keyless=10.1.*,key_file=/k,rails=2");
  EXPECT_EQ(change_options(before, "allow=11.*,keyless=none,log=debug,rails=2").value(),
            from_environment("allow=11.*,key_file=/k,rails=2,log=debug"));
  EXPECT_THAT(change_options(before, "rails=3").error().message,
              HasSubstr("rails needs a restart"));
  EXPECT_THAT(change_options(before, "lgo=info").error().message,
              HasSubstr("nearest known one is log"));
}

TEST(Options, ThatOnlySeemToNeedAKeyAreRefused) {
  EXPECT_THAT(with_keys(from_environment("keyless=10.*")).error().message,
              HasSubstr("set key_file"));
  EXPECT_THAT(with_keys(from_environment("key_file=/k,dialect=stock")).error().message,
              HasSubstr("cannot prove a key"));
}

TEST(Options, ABadValueIsAlwaysAnErrorThatNamesTheKey) {
  for (const std::string setting : {"send_window=0",
                                    "send_window=-1",
                                    "send_window=4x",
                                    "send_window=",
                                    "send_window",
                                    "send_window=4 8",
                                    "send_window=99999999999999999999",
                                    "pinned_limit=lots",
                                    "pinned_limit=-4M",
                                    "pinned_limit=nan",
                                    "pinned_limit=4X",
                                    "pinned_limit=1,5G",
                                    "ib_port=0",
                                    "send_window=1,024",
                                    "service_level=16",
                                    "pkey=0x10000",
                                    "allow=10.0.0.0/33",
                                    "allow=",
                                    "key_file=",
                                    "key_file=key",
                                    "key_file=~/key",
                                    "keyless=yes",
                                    "device=mlx5_0,key_file:/k",
                                    "log=loud",
                                    "rails=-1",
                                    "rails=many",
                                    "device=",
                                    "device=mlx5_0,2"}) {
    const std::string named = "for " + setting.substr(0, setting.find('='));
    EXPECT_THAT(complaint(setting, ""), HasSubstr(named)) << setting;
    EXPECT_THAT(complaint("", setting), HasSubstr(named)) << setting;
  }
}

}  // namespace
}  // namespace sluice
