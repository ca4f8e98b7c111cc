#include "protocol/peer_table.hpp"

#include <memory>
#include <utility>

namespace sluice::protocol {

PeerTable::~PeerTable() { peers_.clear_and_dispose(std::default_delete<Peer>{}); }

Peer& PeerTable::add(std::optional<HostPort> destination, std::vector<HostPort> aliases) {
  PeerKeeper& keeper = *this;
  peers_.push_back(
      *std::make_unique<Peer>(shared_, keeper, std::move(destination), std::move(aliases))
           .release());
  return peers_.back();
}

Peer& PeerTable::look_up(HostPort destination, HostAddress* address,
                         std::vector<HostPort> aliases) {
  Peer& peer = add(std::move(destination), std::move(aliases));
  peer.set_address(address);
  return peer;
}

void PeerTable::release(Peer& peer) {
  peer.set_address(nullptr);
  peer.unwanted = true;
  if (!peer.idle()) shared_.mailroom.discard_unexpected_from(peer);
  peer.close();
  on_idle(peer);
}

Result<SessionId> PeerTable::open_session(Peer& peer, auto&& start) noexcept {
  const SessionId session{++session_count_};
  const Status started = attempt([&] {
    sessions_.emplace(session, Entry{&peer});
    return start(session);
  });
  if (started) return session;
  forget(session);
  return forward_failure(started);
}

void PeerTable::forget(SessionId session) {
  const auto entry = sessions_.extract(session);
  if (entry && entry.mapped().secret) by_secret_.erase(*entry.mapped().secret);
}

Result<SessionId> PeerTable::begin_session(Peer& peer) noexcept {
  return open_session(peer, [&](SessionId session) {
    if (connector_ != nullptr) connector_->dial(session, peer.addresses());
  });
}

void PeerTable::end_session(SessionId session) noexcept {
  if (!sessions_.find(session)->second.peer->destination()) --accepted_sessions_;
  forget(session);
  if (connector_ != nullptr) connector_->hang_up(session);
}

void PeerTable::redial(SessionId session, const session::Redial& request) {
  if (connector_ != nullptr) connector_->redial(session, request);
}

void PeerTable::let_go_of_side(SessionId session, std::uint32_t number) noexcept {
  if (connector_ != nullptr) connector_->let_go_of_side(session, number);
}

void PeerTable::ask_for_redial(SessionId session) noexcept {
  if (connector_ != nullptr) connector_->ask_for_redial(session);
}

void PeerTable::on_dialed(SessionId session, Connection connection) noexcept {
  const auto entry = sessions_.find(session);
  if (entry == sessions_.end()) return;
  Peer& peer = *entry->second.peer;
  const bool resumes = peer.resumable_session() != nullptr;
  const wire::Identity identity = connection.identity;
  const Status attached = attempt([&] { return peer.take(session, std::move(connection)); });
  if (attached) return;
  if (identity.is_side()) return on_side_dial_failed(session, identity.rail, attached.error());
  on_lost(session, resumes ? Loss::redial : Loss::session, attached.error());
}

void PeerTable::on_side_dial_failed(SessionId session, std::uint32_t number,
                                    const Error& error) noexcept {
  const auto entry = sessions_.find(session);
  if (entry == sessions_.end()) return;
  if (auto* const existing = entry->second.peer->resumable_session())
    existing->on_side_dial_failed(number, error);
}

Result<SessionId> PeerTable::on_accepted(Connection connection) noexcept {
  return attempt([&] {
    return connection.identity.redials() ? accept_again(std::move(connection))
                                         : accept_first(std::move(connection));
  });
}

Result<SessionId> PeerTable::accept_first(Connection connection) {
  Peer& peer = add(std::nullopt);
  on_idle(peer);  // In case it does not get as far as a link.
  return open_session(peer, [&](SessionId session) -> Status {
    if (connection.dialect.resumes()) {
      if (!by_secret_.emplace(connection.identity.secret, session).second) {
        return failure(Errc::protocol, "the peer would begin a session that exists already");
      }
      sessions_.at(session).secret = connection.identity.secret;
    }
    return peer.take(session, std::move(connection)).map([&] { ++accepted_sessions_; });
  });
}

Result<SessionId> PeerTable::accept_again(Connection connection) {
  const auto known = by_secret_.find(connection.identity.secret);
  if (known == by_secret_.end()) return failure(Errc::reset, "its session has just ended");
  const SessionId session = known->second;
  return peer_of(session).take(session, std::move(connection)).map([&] { return session; });
}

bool PeerTable::has_proved_key(const wire::Secret& secret) const {
  const auto known = by_secret_.find(secret);
  return known != by_secret_.end() && peer_of(known->second).key().has_value();
}

Result<session::Way> PeerTable::make_way(const wire::Identity& identity) noexcept {
  const auto known = by_secret_.find(identity.secret);
  if (known == by_secret_.end()) return session::Way::unknown;
  return attempt([&] { return session_of(known->second)->resumable()->make_way(identity); });
}

void PeerTable::on_lost(SessionId session, Loss loss, const Error& error) noexcept {
  const auto entry = sessions_.find(session);
  if (entry == sessions_.end()) return;
  const Status told = attempt([&] { entry->second.peer->on_lost(loss, error); });
  if (!told) fail_all(told.error());
}

void PeerTable::fail_all(const Error& error) noexcept {
  shared_.adapters.fail_all(error);
  for (const Peer& peer : peers_) {
    if (peer.session() != nullptr) peer.session()->on_loss(Loss::session, error);
  }
}

void PeerTable::on_idle(Peer& peer) {
  peer.review_hook.unlink();
  to_review_.push_back(peer);
  shared_.runtime.unsettled = true;
}

Hosts PeerTable::hosts() const {
  Hosts all = hosts_of_former_peers_;
  for (const Peer& peer : peers_) {
    if (!peer.remote()) continue;
    HostTraffic& host = all[peer.remote()->address];
    host.traffic += peer.traffic();
    host.connections += peer.session() != nullptr ? 1U : 0U;
  }
  return all;
}

// A host that starts a short-lived client for each request must not go unseen.
void PeerTable::remember_traffic(const Peer& peer) noexcept {
  constexpr std::size_t kMostHosts = 65536;
  if (!peer.remote()) return;
  const IpAddress& host = peer.remote()->address;
  if (hosts_of_former_peers_.size() >= kMostHosts && !hosts_of_former_peers_.contains(host)) return;
  static_cast<void>(attempt([&] { hosts_of_former_peers_[host].traffic += peer.traffic(); }));
}

void PeerTable::review(Peer& peer) {
  if (!peer.idle()) return;
  if (peer.address() == nullptr && (peer.unwanted || !peer.destination())) {
    remember_traffic(peer);
    std::default_delete<Peer>{}(&peer);
  } else if (has_departed(peer)) {
    departed_.push_back(peer);
  }
}

}  // namespace sluice::protocol
