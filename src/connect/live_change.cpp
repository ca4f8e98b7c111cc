#include "connect/live_change.hpp"

#include <utility>

#include "connect/admission.hpp"

namespace sluice::connect {
namespace {

using protocol::Loss;

// What a peer must lose to be shut out, if it must. One that only lacks a proof may have the new
// key by now, and then its redial hides the loss of the link.
std::optional<Loss> due_loss(const Options& options, const protocol::Peer& peer) {
  if (peer.state() != protocol::Peer::State::connected) return std::nullopt;
  const IpAddress& address = peer.remote().value().address;
  if (!peer.destination() && !is_allowed(options, address)) return Loss::session;
  if (!is_vouched_for(options, address, peer.key())) return Loss::link;
  return std::nullopt;
}

std::size_t review_peers(protocol::Engine& engine, bool evicts) {
  std::size_t outsiders = 0;
  for (protocol::Peer& peer : engine.peers()) {
    const std::optional<Loss> loss = due_loss(engine.runtime().options, peer);
    if (!loss) continue;
    ++outsiders;
    if (evicts) peer.on_lost(*loss, {Errc::reset, "the options have changed, and shut it out"});
  }
  return outsiders;
}

}  // namespace

Task<> serve_change(ConnectionManager& manager, Socket& caller, ucred who) {
  const std::string request = co_await caller.read_to_end(kLargestChange);
  std::string_view rest = request;
  const std::string_view fate = take_until(rest, '\n');
  // A caller that died in mid-line must not have half a list put in force.
  if ((fate != "keep" && fate != "evict") || !rest.ends_with('\n')) co_return;

  Runtime& runtime = manager.engine().runtime();
  Result<Options> changed = change_options(runtime.options, rest);
  if (changed) {
    auto reading = on_worker<Options>(manager.name_workers(),
                                      [options = *changed] { return with_keys(options); });
    changed = co_await reading;
  }
  std::string answer;
  if (changed) {
    runtime.log.write(LogLevel::warning, "process {} of user {} has set {}", who.pid, who.uid,
                      printable(trimmed(rest), kKiB));
    runtime.take_live_options(std::move(*changed));
    answer = text("done\t{}\n", review_peers(manager.engine(), fate == "evict"));
  } else {
    answer = text("refused\t{}\n", changed.error().message);
  }
  co_await caller.write_slowly(std::move(answer));
}

}  // namespace sluice::connect
