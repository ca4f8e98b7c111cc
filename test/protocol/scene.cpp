#include "test/protocol/scene.hpp"

#include <algorithm>
#include <array>

#include "test/simulation/violation.hpp"

namespace sluice::simulation {

std::vector<Variant> every_profile_and_dialect() {
  std::vector<Variant> variants;
  for (const char* profile : {"mlx5", "mlx4", "tavor", "cxgb4", "irdma", "bnxt_re", "rxe"}) {
    variants.insert(variants.end(), {{profile, kVersion2}, {profile, kStock}});
  }
  for (const char* profile : {"mlx5", "cxgb4", "rxe"}) variants.push_back({profile, kVersion1});
  return variants;
}

std::vector<Variant> every_profile_dialect_and_queue() {
  std::vector<Variant> variants;
  for (const Variant& variant : every_profile_and_dialect()) {
    for (const unsigned depth : {1U, 4U, 70U}) {
      if (variant.dialect == kVersion1 && depth != 4) continue;
      variants.push_back({variant.profile, variant.dialect, depth});
    }
  }
  return variants;
}

void PrintTo(const Variant& variant, std::ostream* out) {
  constexpr std::array kDialects{"_stock_", "_version1_", "_version2_"};
  *out << variant.profile << kDialects.at(variant.dialect) << variant.send_queue;
}

std::string name_variant(const testing::TestParamInfo<Variant>& info) {
  return testing::PrintToString(info.param);
}

bool is_connection_error(const Op& op) {
  const auto codes = {Errc::reset,      Errc::unreachable,  Errc::timed_out, Errc::refused,
                      Errc::no_buffers, Errc::network_down, Errc::no_device, Errc::io};
  return std::ranges::count(codes, op.outcome) > 0;
}

void Scene::TearDown() {
  cluster.check();
  if (cluster.ledger().open().empty()) cluster.ledger().check_order();
}

Node& Scene::node(const Settings& more) {
  const Variant& variant = GetParam();
  return cluster.add_node(
      {text("profile={},send_queue={},{}", variant.profile, variant.send_queue, more.adapter),
       text("pinned_limit=64M,dialect={},{}", stock() ? "stock" : "auto", more.options),
       more.in_orangefs, std::min(more.wire_version, std::max(variant.dialect, kVersion1))});
}

Pair Scene::connect(Node& client, Node& server) { return greet(client.look_up(server)); }

Pair Scene::connect(const Settings& both) {
  Node& server = node(both);
  return connect(node(both), server);
}

Pair Scene::greet(Address& looked_up) {
  const Op& request = send_unexpected(looked_up, 24);
  if (!cluster.run_until([&] { return request.delivered && !request.open(); }, 1s)) {
    violate("no progress", "{} has not arrived", request.name());
  }
  return {looked_up, *request.end->other().address};
}

Op& Scene::send(Address& to, wire::Tag tag, const Layout& layout) {
  return to.node.post(to, protocol::Kind::send, tag, layout);
}

Op& Scene::send_unexpected(Address& to, const Layout& layout) {
  return to.node.post(to, protocol::Kind::send_unexpected, 0, layout);
}

Op& Scene::receive(Address& from, wire::Tag tag, const Layout& layout) {
  return from.node.post(from, protocol::Kind::receive, tag, layout);
}

Ops Scene::transfer(Address& sender, Address& receiver, const Layout& from, const Layout& to) {
  return {&send(sender, 1, from), &receive(receiver, 1, to)};
}

void Scene::await(const Ops& ops, Duration patience) {
  const Instant deadline = cluster.now() + patience;
  for (const Op* op : ops) {
    if (!cluster.run_until([&] { return !op->open(); }, deadline - cluster.now())) {
      violate("no progress", "{} is still open after {} ms", op->name(), in_ms(patience));
    }
  }
}

void Scene::succeed(const Ops& ops, Duration patience) {
  await(ops, patience);
  for (const Op* op : ops) {
    if (!op->succeeded()) violate("needless failure", "{} has failed", op->name());
  }
}

void Scene::succeed_all(Duration patience) {
  Ops all;
  for (const Op& op : cluster.ledger().ops()) all.push_back(&op);
  succeed(all, patience);
}

void Scene::expect_connection_errors(const Ops& ops, Duration patience) {
  await(ops, patience);
  for (const Op* op : ops) EXPECT_TRUE(is_connection_error(*op)) << op->name();
}

void Scene::expect_outcome_of_lost_link(const Ops& ops, Duration patience) {
  resumes() ? succeed(ops, patience) : expect_connection_errors(ops, patience);
}

void Scene::expect_same_session(const Pair& pair) {
  EXPECT_TRUE(pair.client.end->call.whole());
  for (const Node* each : {&pair.client.node, &pair.server.node}) {
    EXPECT_EQ(each->count(Counter::connects), 1U);
  }
}

void Scene::exchange(const Pair& pair) {
  for (const std::size_t bytes : {std::size_t{100}, 2 * wire::kEagerBytes}) {
    succeed({&send(pair.client, 77, bytes), &receive(pair.server, 77, bytes),
             &send(pair.server, 77, bytes), &receive(pair.client, 77, bytes)});
  }
}

void Scene::move_bytes(std::size_t bytes) {
  const auto moved = [&] {
    std::uint64_t sum = 0;
    for (const Node& each : cluster.nodes()) sum += each.adapter_counts().bytes_moved;
    return sum;
  };
  const std::uint64_t goal = moved() + bytes;
  if (!cluster.run_until([&] { return moved() >= goal; }, 1s)) {
    violate("no progress", "the adapters have not moved {} bytes", bytes);
  }
}

}  // namespace sluice::simulation
