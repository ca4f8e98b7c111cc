// From a port and what the peer has said to a connected queue pair. No sockets and no threads.
#pragma once

#include <memory>

#include "connect/pairing.hpp"
#include "protocol/engine.hpp"

namespace sluice::connect {

Result<verbs::Transition> init_on(const verbs::Port& port, const Options& options);

wire::Hello make_hello(link::Link& link, const verbs::Port& port, const Options& options);
Result<verbs::Path> stock_path(const verbs::Port& port, const Options& options,
                               const wire::Hello& theirs);

// Without a path, as rdma_cm needs it.
wire::Offer make_offer(link::Link& link, protocol::Engine& engine);
// With the path from one port, and no list of others.
wire::Offer make_offer(link::Link& link, const verbs::Port& port, protocol::Engine& engine,
                       const IpAddress& local_address);
Result<verbs::Path> agreed_path(const verbs::Port& port, const Options& options,
                                const wire::Offer& ours, const wire::Offer& theirs,
                                std::uint32_t their_queue_pair, const GidPair& gids);
// Why two offers have no path in common.
Failure mismatch(const verbs::Port& port, const wire::Offer& ours, const wire::Offer& theirs);

// For how long the adapter retries. Where the session ends with its link, that is all that carries
// it through an outage.
Duration retry_time(const Options& options, const wire::Dialect& dialect);
// On RoCE this blocks while the kernel looks for the peer's MAC address.
Status connect_queue_pair(ibv_qp& queue_pair, const verbs::Path& path, Duration retry_time);

}  // namespace sluice::connect
