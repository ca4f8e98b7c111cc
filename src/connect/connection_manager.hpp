#pragma once

#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "connect/address_round.hpp"
#include "connect/call.hpp"
#include "connect/turnstile.hpp"

namespace sluice::connect {

// All calls of one engine, and the rules on who may make one. Needs the engine's lock.
class ConnectionManager final : Immovable, private protocol::Connector {
 public:
  using MakeTransport = Result<std::unique_ptr<Transport>>(ConnectionManager&);

  ConnectionManager(Loop& loop, protocol::Engine& engine);
  ~ConnectionManager();

  Status open(MakeTransport& make_transport);
  // On all of this host's addresses, unless `only_named_host`.
  Status listen(const HostPort& where, bool only_named_host);
  // Turns away new callers, and those whose handshakes are under way.
  void stop_listening();

  // Between the loop's rounds: starts the calls that were asked for, and ends those that are over.
  void run_pending() noexcept;

  // For transports.
  [[nodiscard]] Loop& loop() const { return loop_; }
  [[nodiscard]] protocol::Engine& engine() const { return engine_; }
  [[nodiscard]] Transport& transport() const { return *transport_; }
  // If not, the next caller should wait a little. A handshake that is stalling makes way.
  bool has_room_for_handshake();
  // `answer` is not started for a caller that is not allowed.
  void take_call(const IpEndpoint& remote, const std::function<Task<>(Call&)>& answer) noexcept;

  // For what may wait on a name server or a file server.
  [[nodiscard]] Workers& name_workers() { return name_workers_; }

  void before_fork();
  void after_fork_in_parent();
  void after_fork_in_child();

 private:
  friend class Call;

  // What is kept for one session. Its socket outlives a link, since it still shows a death.
  struct Line {
    AddressRound round;
    SocketAddress home;  // Where it was first reached.
    IpEndpoint latest;   // Where its newest main link was made.
    Call* dialling = nullptr;
    Call* watching = nullptr;  // The call that made its newest main link.
    std::map<std::uint32_t, Call*> sides;
  };
  // The number is a side link's, or 0. The request of a first dial is empty.
  using Orders = std::map<std::pair<protocol::SessionId, std::uint32_t>, session::Redial>;

  void dial(protocol::SessionId session, std::span<const HostPort> addresses) override;
  void redial(protocol::SessionId session, const session::Redial& request) override;
  void let_go_of_side(protocol::SessionId session, std::uint32_t number) noexcept override;
  void ask_for_redial(protocol::SessionId session) noexcept override;
  void hang_up(protocol::SessionId session) override;

  Call& add(std::optional<protocol::SessionId> session, const session::Redial& request,
            Call::Patience patience);
  [[nodiscard]] Instant usual_deadline() const;
  // These return whether there was any.
  bool destroy_one_ended() noexcept;
  bool begin_one_dial() noexcept;

  void carry_out(protocol::SessionId session, const session::Redial& request);
  static void start(Call& call, auto&& make_body) noexcept;
  Task<> dial_first(Call& call, HostPort destination);
  Task<> dial_again(Call& call, SocketAddress home, std::optional<HostPort> alias);
  Task<> dial_each_address(Call& call, const std::vector<SocketAddress>& addresses);
  Task<> dial_one(Call& call, SocketAddress remote);
  Task<std::vector<SocketAddress>> look_up(HostPort destination);
  Workers& path_workers() { return path_workers_; }
  Status admit(Call& call);
  void end_handshake(Call& call);
  void on_established(Call& call);
  [[nodiscard]] bool has_reached(const Call& call) const;
  void on_failed(Call& call, protocol::Loss loss, const Error& error) noexcept;
  void on_stillborn(Call& call, const Error& error) noexcept;
  [[nodiscard]] bool is_first_dial(const Call& call) const;
  void end(Call& call);

  Loop& loop_;
  protocol::Engine& engine_;
  std::unique_ptr<Transport> transport_;  // Outlives the workers, whose jobs may be using it.
  Workers path_workers_;
  Workers name_workers_;  // Apart, since a name server can keep them for half a minute.

  List<Call, &Call::owner_hook_> calls_;  // Owned.
  List<Call, &Call::state_hook_> inbound_handshakes_;
  // Of those. Counting a crowd for each caller would hold the lock for long.
  std::size_t handshake_count_ = 0;
  std::size_t admitted_count_ = 0;
  Turnstile turnstile_;
  List<Call, &Call::state_hook_> over_;
  std::map<protocol::SessionId, Line> lines_;
  Orders to_dial_;
  bool listening_ = true;
};

}  // namespace sluice::connect
