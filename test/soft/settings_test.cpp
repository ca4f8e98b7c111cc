#include "soft/settings.hpp"

#include <gtest/gtest.h>

namespace sluice::soft {
namespace {

std::string complaint_about(std::string_view text) {
  try {
    Settings::parse(text);
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "";
}

TEST(Settings, DefaultIsMlx5WithNoLimits) {
  const Settings settings = Settings::parse("");
  EXPECT_EQ(settings.profile.name, "mlx5");
  EXPECT_EQ(settings.send_queue, kUnlimited);
  EXPECT_EQ(settings.lock_limit_bytes, kUnlimited);
}

TEST(Settings, KeysOverrideTheProfileInAnyOrder) {
  const Settings settings = Settings::parse("srq=0,lock_limit=2M,profile=rxe,pkeys=0xffff+5,");
  EXPECT_EQ(settings.profile.name, "rxe");
  EXPECT_FALSE(settings.profile.srq);
  EXPECT_EQ(settings.lock_limit_bytes, 2U << 20);
  EXPECT_EQ(settings.pkeys, (std::vector<std::uint16_t>{0xffff, 5}));
}

TEST(Settings, ListsCountThroughDevicesAndRepeatTheirLast) {
  const auto device = [](std::uint32_t index) {
    return Settings::parse("profile=mlx5+irdma,devices=3,ports=2,fabrics=1+2+3,speeds=100+25",
                           index);
  };
  EXPECT_EQ(device(0).profile.name, "mlx5");
  EXPECT_EQ(device(2).profile.name, "irdma");
  EXPECT_EQ(std::tuple(device(0).fabric_of(2), device(1).fabric_of(1), device(2).fabric_of(2)),
            std::tuple(2, 3, 3));
  EXPECT_EQ(std::tuple(device(0).speed_of(1).gigabits, device(1).speed_of(2).gigabits),
            std::tuple(100, 25));
}

TEST(Settings, CommandsTakeNoTimeUnlessGivenSome) {
  const Settings settings = Settings::parse("qp_command_us=300");
  EXPECT_EQ(settings.qp_command_time, std::chrono::microseconds{300});
  EXPECT_EQ(settings.registration_time, std::chrono::microseconds{});
}

TEST(Settings, BadInputNamesTheKey) {
  EXPECT_EQ(complaint_about("profile=mlx9"),
            "bad value 'mlx9' for profile: expected one of mlx5, mlx4, tavor, irdma, bnxt_re, "
            "cxgb4, rxe, or up to 8 joined by '+'");
  EXPECT_TRUE(complaint_about("depth=4").starts_with("unknown key 'depth': the keys are profile,"));
  for (const std::string item :
       {"send_queue=0", "send_queue=-1", "send_queue=4x", "send_queue", "srq=2", "mtu=1500",
        "devices=9", "speeds=3", "fabrics=0", "link_layer=token", "true_bind=2", "profile=mlx5+x",
        "profile=", "port_down=2", "pkeys=", "lock_limit=99999999999G"}) {
    EXPECT_NE(complaint_about(item).find(" for " + item.substr(0, item.find('='))),
              std::string::npos)
        << item;
  }
}

}  // namespace
}  // namespace sluice::soft
