#include "protocol/peer_table.hpp"

#include <memory>
#include <utility>

namespace sluice::protocol {

PeerTable::~PeerTable() { peers_.clear_and_dispose(std::default_delete<Peer>{}); }

Peer& PeerTable::add(std::optional<HostPort> destination) {
  PeerKeeper& keeper = *this;
  peers_.push_back(*std::make_unique<Peer>(commons_, keeper, std::move(destination)).release());
  return peers_.back();
}

Peer& PeerTable::look_up(HostPort destination, HostAddress* address) {
  Peer& peer = add(std::move(destination));
  peer.set_address(address);
  return peer;
}

void PeerTable::release(Peer& peer) {
  peer.set_address(nullptr);
  peer.unwanted = true;
  if (!peer.idle()) commons_.mailroom.discard_unexpected_from(peer);
  peer.close();
  on_idle(peer);
}

SessionId PeerTable::begin_session(Peer& peer) {
  const SessionId session{++session_count_};
  sessions_[session] = &peer;
  if (const auto& destination = peer.destination(); destination && connector_ != nullptr) {
    connector_->dial(session, *destination);
  }
  return session;
}

void PeerTable::end_session(SessionId session) {
  if (!sessions_.extract(session).mapped()->destination()) --accepted_sessions_;
  if (connector_ != nullptr) connector_->hang_up(session);
}

void PeerTable::on_dialed(SessionId session, Connection connection) {
  const auto entry = sessions_.find(session);
  if (entry == sessions_.end()) return;
  if (const Status attached = entry->second->attach(session, std::move(connection)); !attached) {
    entry->second->on_lost(attached.error());
  }
}

Result<SessionId> PeerTable::on_accepted(Connection connection) {
  Peer& peer = add(std::nullopt);
  on_idle(peer);  // In case it does not get as far as a link.
  const SessionId session{++session_count_};
  return peer.attach(session, std::move(connection)).map([&] {
    sessions_[session] = &peer;
    ++accepted_sessions_;
    return session;
  });
}

void PeerTable::on_lost(SessionId session, const Error& error) {
  if (const auto entry = sessions_.find(session); entry != sessions_.end()) {
    entry->second->on_lost(error);
  }
}

void PeerTable::on_idle(Peer& peer) {
  peer.review_hook.unlink();
  to_review_.push_back(peer);
  commons_.basics.unsettled = true;
}

void PeerTable::review(Peer& peer) {
  if (!peer.idle()) return;
  if (peer.address() == nullptr && (peer.unwanted || !peer.destination())) {
    std::default_delete<Peer>{}(&peer);
  } else if (has_departed(peer)) {
    departed_.push_back(peer);
  }
}

}  // namespace sluice::protocol
