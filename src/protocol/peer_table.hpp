#pragma once

#include <map>

#include "protocol/peer.hpp"
#include "session/resumable_session.hpp"

namespace sluice::protocol {

struct HostTraffic {
  Traffic traffic;  // Also of its peers that have gone.
  std::size_t connections = 0;
};
using Hosts = std::map<IpAddress, HostTraffic>;

// Owns the peers, knows which session belongs to which, and lets a peer go when nothing refers to
// it.
class PeerTable final : Immovable, private PeerKeeper {
 public:
  explicit PeerTable(EngineContext& shared) : shared_{shared} {}
  ~PeerTable();

  void set_connector(Connector* connector) { connector_ = connector; }

  Peer& look_up(HostPort destination, HostAddress* address, std::vector<HostPort> aliases = {});
  // The host has dropped the peer's address.
  void release(Peer& peer);

  // From the connector. A session that the engine has ended meanwhile is no error.
  void on_dialed(SessionId session, Connection connection) noexcept;
  Result<SessionId> on_accepted(Connection connection) noexcept;
  void on_lost(SessionId session, Loss loss, const Error& error) noexcept;
  void on_side_dial_failed(SessionId session, std::uint32_t number, const Error& error) noexcept;
  // Before a redial is accepted. See ResumableSession::make_way().
  Result<session::Way> make_way(const wire::Identity& identity) noexcept;
  // After trouble that could have touched anything: ends all sessions, and gives up the adapters.
  void fail_all(const Error& error) noexcept;
  [[nodiscard]] Peer& peer_of(SessionId session) const { return *sessions_.at(session).peer; }
  [[nodiscard]] session::Session* session_of(SessionId session) const {
    return peer_of(session).session();
  }
  // Of a session that was accepted.
  [[nodiscard]] bool has_proved_key(const wire::Secret& secret) const;
  [[nodiscard]] std::size_t accepted_count() const { return accepted_sessions_; }
  [[nodiscard]] bool any_session() const { return !sessions_.empty(); }

  // Accepted peers that the host knows of and may now drop.
  [[nodiscard]] static bool has_departed(const Peer& peer) {
    return !peer.destination() && peer.idle() && !peer.lingering();
  }
  Peer* next_departed() { return departed_.empty() ? nullptr : &take_front(departed_); }

  // Peers die only here, never in the middle of something that they are doing.
  void review() {
    while (!to_review_.empty()) review(take_front(to_review_));
  }

  [[nodiscard]] Hosts hosts() const;

  auto begin() { return peers_.begin(); }
  auto end() { return peers_.end(); }

 private:
  struct Entry {
    Peer* peer;
    std::optional<wire::Secret> secret{};  // If it was accepted, and can resume.
  };

  Result<SessionId> begin_session(Peer& peer) noexcept override;
  void end_session(SessionId session) noexcept override;
  void redial(SessionId session, const session::Redial& request) override;
  void let_go_of_side(SessionId session, std::uint32_t number) noexcept override;
  void ask_for_redial(SessionId session) noexcept override;
  void on_idle(Peer& peer) override;

  Result<SessionId> accept_first(Connection connection);
  Result<SessionId> accept_again(Connection connection);
  void forget(SessionId session);

  // Files the peer under a new session, unless `start` fails.
  Result<SessionId> open_session(Peer& peer, auto&& start) noexcept;
  Peer& add(std::optional<HostPort> destination, std::vector<HostPort> aliases = {});
  void review(Peer& peer);
  void remember_traffic(const Peer& peer) noexcept;

  EngineContext& shared_;
  Connector* connector_ = nullptr;
  List<Peer, &Peer::keeper_hook> peers_;  // Owned.
  List<Peer, &Peer::review_hook> to_review_;
  List<Peer, &Peer::review_hook> departed_;
  std::map<SessionId, Entry> sessions_;
  std::map<wire::Secret, SessionId> by_secret_;
  Hosts hosts_of_former_peers_;
  std::uint64_t session_count_ = 0;
  std::size_t accepted_sessions_ = 0;
};

}  // namespace sluice::protocol
