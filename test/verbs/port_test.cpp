#include "verbs/port.hpp"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <fstream>

namespace sluice::verbs {
namespace {

TEST(Port, AnInfiniBandPortIsKnownByItsIpoibInterface) {
  Port port;
  port.layer = wire::LinkLayer::infiniband;
  port.sysfs_path = "mlx4_0";
  for (const char* folder : {"", "/device", "/device/net", "/device/net/ib0", "/device/net/ib1"}) {
    mkdir((port.sysfs_path + folder).c_str(), S_IRWXU);
  }
  std::ofstream{"mlx4_0/device/net/ib0/dev_port"} << "0\n";
  std::ofstream{"mlx4_0/device/net/ib1/dev_port"} << "1\n";

  port.number = 2;
  EXPECT_THAT(port.interfaces(), testing::ElementsAre("ib1"));
  port.sysfs_path = "absent";
  EXPECT_THAT(port.interfaces(), testing::IsEmpty());
}

}  // namespace
}  // namespace sluice::verbs
