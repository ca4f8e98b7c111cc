#include "test/simulation/plan.hpp"

#include <algorithm>
#include <array>

namespace sluice::simulation {
namespace {

using Values = std::initializer_list<const char*>;

// Adds "key=value" to the settings, one time in `rarity`.
void maybe(std::string& settings, Random& random, std::uint64_t rarity, const char* key,
           Values values) {
  if (random.one_in(rarity)) settings += text(",{}={}", key, random.of(values));
}

Settings draw_limits(Random& random, const char* profile, Duration peer_timeout) {
  std::string adapter = text("profile={}", profile);
  maybe(adapter, random, 2, "send_queue", {"1", "2", "4", "8", "70"});
  maybe(adapter, random, 8, "true_send_queue", {"1", "2", "3", "11"});
  maybe(adapter, random, 8, "refuse_every", {"2", "3", "7", "40"});
  maybe(adapter, random, 12, "true_sge", {"1", "3"});
  maybe(adapter, random, 12, "true_inline", {"0", "40"});
  maybe(adapter, random, 12, "true_invalidate", {"0"});
  maybe(adapter, random, 12, "true_empty_write", {"0"});
  maybe(adapter, random, 8, "max_sge", {"1", "2"});
  maybe(adapter, random, 8, "max_inline", {"0", "64"});
  maybe(adapter, random, 8, "max_message", {"16K", "40000"});

  std::string options = text("peer_timeout_ms={}", in_ms(peer_timeout));
  maybe(options, random, 4, "send_window", {"1", "3", "16"});
  maybe(options, random, 3, "bulk_limit", {"16K", "64K"});
  maybe(options, random, 2, "copy_limit", {"0", "4K", "32K"});
  maybe(options, random, 2, "unexpected_limit", {"0", "100K"});
  maybe(options, random, 2, "unclaimed_limit", {"0", "100K"});
  maybe(options, random, 4, "memory_windows", {"off"});
  return {adapter, options};
}

// With receives of its own a link pins 320 KiB, and one that is dying still has them.
void draw_ample_memory(Settings& node, Random& random, std::size_t links) {
  maybe(node.adapter, random, 2, "max_cqe", {"22", "24", "32", "48", "64", "128"});
  maybe(node.adapter, random, 4, "srq", {"0"});
  maybe(node.options, random, 4, "shared_receives", {"off"});
  node.options += text(",pinned_limit={}M", (2 * links) + random.of<std::size_t>({0, 1, 64}));
}

// This needs shared receives. A lock limit below the engine's own stands for other users of it.
void draw_scarce_memory(Settings& node, Random& random, bool calm) {
  maybe(node.adapter, random, 2, "max_cqe", {"32", "48", "128"});
  if (!calm) maybe(node.adapter, random, 3, "lock_limit", {"1M"});
  node.options += text(",pinned_limit={}", random.of({"768K", "768K", "1M", "1536K"}));
}

// Nodes may have fewer ports than others, and a host's ports may lead to different fabrics.
void draw_ports(Settings& node, Random& random, std::size_t most, bool apart) {
  const std::size_t count = random.one_in(4) ? random.up_to(most) : most;
  node.adapter += text(",{}={}", random.of({"devices", "ports"}), count);
  if (apart) node.adapter += ",fabrics=1+2+3+4";
}

bool shares_receives(std::string_view profile) { return profile != "cxgb4" && profile != "irdma"; }

std::size_t count_links(const Plan& plan, std::size_t node) {
  return static_cast<std::size_t>(std::ranges::count(plan.routes, node, &Plan::Route::client) +
                                  std::ranges::count(plan.routes, node, &Plan::Route::server));
}

}  // namespace

Plan Plan::draw(Random& random, bool keyed) {
  using namespace std::chrono_literals;
  Plan plan;
  plan.keyed = keyed;
  plan.calm = random.one_in(4);
  plan.short_heap = !plan.calm && random.one_in(4);
  plan.peer_timeout = plan.calm ? 10s : random.of<Duration>({100ms, 400ms, 2s});
  plan.wire_delay = random.of<Duration>({0us, 0us, 3us, 100us});
  plan.actions = 20 + random.below(random.of<std::size_t>({40, 150, 400}));
  plan.tags = random.up_to(4);

  const auto nodes = random.of<std::size_t>({2, 2, 3, 3, 4, 7});
  for (std::size_t client = 1; client < nodes; ++client) plan.routes.push_back({client, 0});
  if (random.one_in(4)) plan.routes.push_back({random.below(nodes), random.below(nodes)});

  const char* const profile =
      random.of({"mlx5", "mlx5", "mlx4", "tavor", "cxgb4", "irdma", "bnxt_re", "rxe"});
  const bool scarce_memory = shares_receives(profile) && random.one_in(3);
  plan.rails = scarce_memory ? 1 : random.of<std::size_t>({1, 1, 2, 2, 3, 4});
  const bool fabrics_apart = random.one_in(3);
  const bool in_orangefs = random.one_in(3);
  const auto stock_nodes = random.of<std::size_t>({0, 0, 0, 1, nodes});
  const auto released_nodes = random.of<std::size_t>({0, 0, 0, 0, 1, nodes});
  // A stock peer's message is pinned whole.
  const std::size_t most_kib = stock_nodes == 0 ? 260 : scarce_memory ? 64 : 100;
  plan.largest_bytes =
      std::min(most_kib, plan.rails > 1 ? 260 : random.of<std::size_t>({20, 40, 100, 260})) * kKiB;

  for (std::size_t number = 0; number < nodes; ++number) {
    Settings& node = plan.nodes.emplace_back(draw_limits(random, profile, plan.peer_timeout));
    scarce_memory ? draw_scarce_memory(node, random, plan.calm)
                  : draw_ample_memory(node, random, count_links(plan, number) * plan.rails);
    if (plan.rails > 1) draw_ports(node, random, plan.rails, fabrics_apart);
    node.in_orangefs = in_orangefs;
    if (number + stock_nodes >= nodes) node.options += ",dialect=stock";
    if (number + released_nodes >= nodes) node.wire_version = 1;
    if (keyed && stock_nodes + released_nodes > 0) node.options += ",keyless=*";
    // The log allocates, so a run must keep it whether or not it is traced.
    if (plan.short_heap) node.options += ",log=debug";
    if (stock_nodes == 0) maybe(node.adapter, random, 4, "mtu", {"256", "1024", "4096"});
  }
  return plan;
}

}  // namespace sluice::simulation
