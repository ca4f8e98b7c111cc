#include "test/connect/guest.hpp"

#include <cstdlib>
#include <fstream>

#include "test/method/fixture.hpp"

namespace sluice::api_test {
namespace {

// In one process, since each is slow to start under emulation.
void run_batch(const std::string& program, const std::string& lines) {
  run_shell("echo '" + lines + "' | " + program + " -batch -");
}

std::string route_from(const std::string& end) {
  return end == "near" ? "route replace 203.0.113.2 dev near src 203.0.113.1 table 7\n"
                       : "route replace 203.0.113.1 dev far src 203.0.113.2 table 7\n";
}

}  // namespace

void run_shell(const std::string& command) {
  // NOLINTNEXTLINE(cert-env33-c,concurrency-mt-unsafe)
  EXPECT_EQ(std::system(command.c_str()), 0) << command;
}

void await_gid(const std::string& device, const std::string& ending) {
  eventually("a GID", [&] {
    for (int index = 0; index < 32; ++index) {
      std::string gid;
      std::ifstream{"/sys/class/infiniband/" + device + "/ports/1/gids/" + std::to_string(index)} >>
          gid;
      if (gid.ends_with(ending)) return true;
    }
    return false;
  });
}

SpareCable::SpareCable(Through through) : through_{through} {
  run_batch("ip", through == Through::nothing ? "link add near type veth peer name far"
                                              : "link add switch arp off up type bridge\n"
                                                "link add near type veth peer name near-switch\n"
                                                "link add far type veth peer name far-switch\n"
                                                "link set near-switch mtu 9000 master switch up\n"
                                                "link set far-switch mtu 9000 master switch up");
  run_shell(
      "for end in near far; do"
      "  echo 1 >/proc/sys/net/ipv4/conf/$end/accept_local &&"
      "  echo 0 >/proc/sys/net/ipv6/conf/$end/accept_dad && ip link set $end up; done &&"
      "rdma link add rxe6 type rxe netdev near && rdma link add rxe7 type rxe netdev far");
}

SpareCable::~SpareCable() {
  run_shell("rdma link delete rxe6 && rdma link delete rxe7 && ip link delete near");
  if (through_ == Through::a_switch) run_batch("ip", "link delete far\n link delete switch");
}

// An interface that goes down loses its routes, and then there must be none.
RoutedCable::RoutedCable() {
  run_batch("ip",
            "link set near mtu 9000\n link set far mtu 9000\n"
            "addr add 203.0.113.1/24 dev near\n addr add 203.0.113.2/24 dev far\n" +
                route_from("near") + route_from("far") +
                "route add unreachable 203.0.113.0/24 table 7\n"
                "rule add pref 1 iif lo lookup 7\n rule add pref 2 lookup local\n rule del pref 0");
  await_gid("rxe6", "cb00:7101");
  await_gid("rxe7", "cb00:7102");
}

RoutedCable::~RoutedCable() {
  run_batch(
      "ip",
      "rule add pref 0 lookup local\n rule del pref 1\n rule del pref 2\n route flush table 7");
}

void RoutedCable::set_interface(const std::string& end, bool up) {
  run_batch("ip", "link set " + end + (up ? " up\n" + route_from(end) : " down"));
}

void RoutedCable::set_carrier(const std::string& end, bool up) {
  run_batch("ip", "link set " + end + (up ? "-switch up" : "-switch down"));
}

void RoutedCable::set_dropping(bool drops_all) {
  run_batch("tc", drops_all ? "qdisc add dev near root netem loss 100%\n"
                              "qdisc add dev far root netem loss 100%"
                            : "qdisc del dev near root\n qdisc del dev far root");
}

void RoutedCable::delay_from(const std::string& end, std::chrono::milliseconds delay) {
  run_batch("tc", "qdisc replace dev " + end + " root netem delay " +
                      std::to_string(delay.count()) + "ms");
}

void RoutedCable::hold_back(const std::function<void()>& meanwhile) {
  run_batch("tc",
            "qdisc replace dev near root netem delay 1s\n"
            "qdisc replace dev far root netem delay 1s");
  meanwhile();
  run_batch("tc",
            "qdisc change dev near root netem delay 0s\n"
            "qdisc change dev far root netem delay 0s");
}

// The first new address keeps the interface from being left with none.
void RoutedCable::move_gid(const std::string& end) {
  const std::string host = end == "near" ? "1" : "2";
  const std::string device = end == "near" ? "rxe6" : "rxe7";
  const std::string own = "203.0.113." + host + "/24 dev " + end + "\n";
  run_batch("ip", "addr add 198.18.0." + host + "/32 dev " + end + "\n addr del " + own +
                      "addr add 198.18.1." + host + "/32 dev " + end);
  await_gid(device, "c612:010" + host);
  run_batch("ip", "addr add " + own + route_from(end));
}

}  // namespace sluice::api_test
