#include "connect/terms.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace sluice::connect {
namespace {

constexpr std::uint16_t kSharedReceiveCredits = 32;
constexpr std::uint16_t kLeastStockMtu = 1024;
constexpr std::uint16_t kLeastMtu = 256;
constexpr unsigned kSubnetPrefixBits = 64;

// A stock peer has its GID 0. So do we toward it, unless told otherwise or there is none.
Result<verbs::GidEntry> stock_gid(const verbs::Port& port, const Options& options) {
  return port.gid_at(options.gid_index.value_or(port.gids.empty() ? 0 : port.gids.front().index));
}

verbs::Path local_part(const verbs::Port& port, const Options& options) {
  verbs::Path path;
  path.port = port.number;
  path.service_level = options.service_level.value_or(0);
  path.traffic_class = options.traffic_class.value_or(0);
  return path;
}

std::string gids_text(const wire::Offer& offer) {
  std::vector<std::string> gids;
  gids.reserve(offer.gids.size());
  for (const auto& [kind, gid] : offer.gids) {
    gids.push_back(gid.to_string() + (kind == wire::GidKind::roce_v1 ? " (RoCE v1)" : ""));
  }
  return list_text(gids);
}

}  // namespace

Result<verbs::Transition> init_on(const verbs::Port& port, const Options& options) {
  return port.pkey_index(options.pkey).map([&](std::uint16_t pkey_index) {
    return verbs::with_policy(verbs::to_init(port.number, pkey_index), {});
  });
}

wire::Hello make_hello(link::Link& link, const verbs::Port& port, const Options& options) {
  const auto entry = stock_gid(port, options);
  return {port.lid, entry ? entry->gid : wire::Gid{}, link.queue_pair().number()};
}

Result<verbs::Path> stock_path(const verbs::Port& port, const Options& options,
                               const wire::Hello& theirs) {
  verbs::Path path = local_part(port, options);
  path.mtu_bytes = std::max(port.mtu_bytes, kLeastStockMtu);
  path.remote_lid = theirs.lid;
  path.remote_queue_pair = theirs.queue_pair;
  if (!port.needs_grh) return path;
  if (port.layer == wire::LinkLayer::infiniband) {
    return failure(Errc::unreachable,
                   "{} can send only with a GRH, and a stock peer does not tell its GID on "
                   "InfiniBand; run Sluice there too, or use rdma://",
                   port.name);
  }
  return stock_gid(port, options).map([&](const verbs::GidEntry& entry) {
    path.route = {entry.index, theirs.gid};
    return path;
  });
}

wire::Offer make_offer(link::Link& link, protocol::Engine& engine) {
  wire::Offer offer;
  offer.features = wire::kReadsPacks;
  if (link.adapter().device().sends_invalidations()) offer.features |= wire::kInvalidates;
  if (link.adapter().device().is_iwarp()) offer.features |= wire::kAnswersReads;
  if (engine.adapters().most_rails() > 1) offer.features |= wire::kTakesRails;
  if (engine.adapters().has_several_ports()) offer.features |= wire::kHasSeveralPorts;
  if (link.queue_pair().shares_receives()) {
    offer.features |= wire::kOversubscribes;
    offer.receive_credits = kSharedReceiveCredits;
  }
  return offer;
}

wire::Offer make_offer(link::Link& link, const verbs::Port& port, protocol::Engine& engine,
                       const IpAddress& local_address) {
  const Runtime& runtime = engine.runtime();
  wire::Offer offer = make_offer(link, engine);
  // Queue pair numbers are reused; a different start keeps an earlier life's packets out.
  const auto ticks = static_cast<std::uint64_t>(runtime.timers.now().time_since_epoch().count());
  offer.first_psn = static_cast<std::uint32_t>((ticks * 0x9e3779b97f4a7c15) >> 40U);
  offer.mtu_bytes = port.mtu_bytes;
  offer.lid = port.lid;
  offer.layer = port.layer;
  for (const verbs::GidEntry* entry : best_of_each_kind(port, runtime.options, local_address)) {
    offer.gids.push_back({entry->kind, entry->gid});
  }
  return offer;
}

Result<verbs::Path> agreed_path(const verbs::Port& port, const Options& options,
                                const wire::Offer& ours, const wire::Offer& theirs,
                                std::uint32_t their_queue_pair, const GidPair& gids) {
  if (theirs.layer != ours.layer) return mismatch(port, ours, theirs);
  if (!std::has_single_bit(theirs.mtu_bytes) || theirs.mtu_bytes < kLeastMtu) {
    return failure(Errc::protocol, "the peer offers an MTU of {}", theirs.mtu_bytes);
  }
  verbs::Path path = local_part(port, options);
  path.mtu_bytes = std::min(ours.mtu_bytes, theirs.mtu_bytes);
  path.remote_lid = theirs.lid;
  path.remote_queue_pair = their_queue_pair;
  path.send_psn = ours.first_psn;
  path.receive_psn = theirs.first_psn;
  if (port.needs_grh || gids.peer_needs_grh ||
      common_prefix_bits(gids.ours->gid, gids.theirs) < kSubnetPrefixBits) {
    path.route = {gids.ours->index, gids.theirs};
  }
  return path;
}

Failure mismatch(const verbs::Port& port, const wire::Offer& ours, const wire::Offer& theirs) {
  if (theirs.layer != ours.layer) {
    return failure(Errc::unreachable,
                   "{} is {} and the peer's port is not; check device and ib_port", port.name,
                   ours.layer == wire::LinkLayer::ethernet ? "Ethernet" : "InfiniBand");
  }
  return failure(Errc::unreachable,
                 "no GID of one kind on both sides: {} offers {} and the peer {}; check gid_index",
                 port.name, gids_text(ours), gids_text(theirs));
}

Duration retry_time(const Options& options, const wire::Dialect& dialect) {
  constexpr Duration kAsStock = std::chrono::milliseconds{400};  // A lost packet then costs 67 ms.
  // Rounded up to the adapter's powers of two, a tenth stays under the quarter that a session
  // allows.
  return dialect.resumes() ? std::min<Duration>(options.peer_timeout / 10, kAsStock)
                           : options.peer_timeout / 2;
}

Status connect_queue_pair(ibv_qp& queue_pair, const verbs::Path& path, Duration retry_time) {
  return verbs::apply(queue_pair, verbs::with_policy(verbs::to_receiving(path), retry_time))
      .and_then([&] {
        return verbs::apply(queue_pair, verbs::with_policy(verbs::to_sending(path), retry_time));
      });
}

}  // namespace sluice::connect
