// Scripted cases on the simulation's rig. Its model watches them too: every byte, guard, report and
// budget is checked without the case saying so. SLUICE_TEST_TRACE=1 prints all that happens.
#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <cstdlib>
#include <string>
#include <vector>

#include "memory/mapping.hpp"
#include "test/simulation/cluster.hpp"
#include "test/simulation/faults.hpp"

namespace sluice::simulation {

using namespace std::chrono_literals;

constexpr std::size_t kLarge = 256 * kKiB;

// Tight limits are written for pages of 4 KiB.
inline std::size_t growth_of_a_page() { return memory::page_bytes() - (4 * kKiB); }

// The two addresses of one connection.
struct Pair {
  Address& client;
  Address& server;
};

using Ops = std::vector<const Op*>;

constexpr std::uint16_t kStock = 0;
constexpr std::uint16_t kVersion1 = 1;
constexpr std::uint16_t kVersion2 = 2;

// A setup in brief, as a test's parameter.
struct Variant {
  const char* profile;
  std::uint16_t dialect;
  unsigned send_queue = 70;
};

// Version 1 shares most of its code with version 2, so it gets only a few of each.
std::vector<Variant> every_profile_and_dialect();
std::vector<Variant> every_profile_dialect_and_queue();
std::string name_variant(const testing::TestParamInfo<Variant>& info);
void PrintTo(const Variant& variant, std::ostream* out);

class Scene : public testing::TestWithParam<Variant> {
 protected:
  void TearDown() override;

  [[nodiscard]] static bool stock() { return GetParam().dialect == kStock; }
  [[nodiscard]] static bool resumes() { return GetParam().dialect == kVersion2; }
  [[nodiscard]] static bool is(std::string_view profile) { return GetParam().profile == profile; }
  [[nodiscard]] static bool has_windows() { return is("mlx5") || is("mlx4"); }
  [[nodiscard]] static bool shares_receives() { return !is("cxgb4") && !is("irdma"); }

  // The setup is added to the variant's.
  Node& node(const Settings& more = {});
  Pair connect(Node& client, Node& server);
  Pair connect(const Settings& both = {});
  // Sends a request on an address that was looked up, and gives the server's address for it.
  Pair greet(Address& looked_up);

  static Op& send(Address& to, wire::Tag tag, const Layout& layout);
  static Op& send_unexpected(Address& to, const Layout& layout);
  static Op& receive(Address& from, wire::Tag tag, const Layout& layout);
  void cancel(const Op& op) { op.end->node.cancel(cluster.ledger().ops().at(op.number)); }
  // Posts both halves.
  static Ops transfer(Address& sender, Address& receiver, const Layout& from, const Layout& to);

  // These throw, which ends the case, unless all comes about within `patience`.
  void await(const Ops& ops, Duration patience = 1s);
  void succeed(const Ops& ops, Duration patience = 1s);
  void succeed_all(Duration patience = 1s);
  void expect_connection_errors(const Ops& ops, Duration patience);
  // Where sessions resume they succeed, and elsewhere they end with a connection error.
  void expect_outcome_of_lost_link(const Ops& ops, Duration patience);
  static void expect_same_session(const Pair& pair);
  void exchange(const Pair& pair);
  // Steps until the adapters have moved that many more bytes.
  void move_bytes(std::size_t bytes);

  Cluster cluster{1, std::getenv("SLUICE_TEST_TRACE") != nullptr};
  Faults faults{cluster};
};

// For a failure after which the caller can try again.
bool is_connection_error(const Op& op);

}  // namespace sluice::simulation
