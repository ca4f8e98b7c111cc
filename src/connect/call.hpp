#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "connect/key_exchange.hpp"
#include "connect/socket.hpp"
#include "connect/task.hpp"
#include "connect/workers.hpp"
#include "protocol/engine.hpp"

namespace sluice::connect {

class ConnectionManager;

// One connection as the control thread sees it: a handshake with a deadline, and after that a
// watch for the peer's death. Its methods throw CallError.
class Call : Immovable {
 public:
  // How long a handshake may take: for each step, and in all.
  struct Patience {
    std::optional<Duration> step;
    Instant deadline;
    std::optional<Duration> hurried_step{};
  };

  // Outbound with the engine's session, inbound without.
  Call(ConnectionManager& manager, std::optional<protocol::SessionId> session,
       const session::Redial& request, Patience patience);

  [[nodiscard]] protocol::Engine& engine() const;
  [[nodiscard]] const Options& options() const { return engine().runtime().options; }
  [[nodiscard]] bool established() const { return state_ == State::established; }
  // What a connector has dialled for, or what an acceptor has been told.
  [[nodiscard]] const wire::Identity& identity() const { return identity_; }

  // The ports that an outbound call must use, if the address is not to decide.
  [[nodiscard]] const std::optional<session::Route>& route() const { return route_; }

  [[nodiscard]] const IpEndpoint& remote() const { return remote_; }
  void set_remote(const IpEndpoint& remote) { remote_ = remote; }
  // For the message if it fails from here on: "waiting for the peer's greeting".
  void set_step(const char* step);
  // Shortens the present step, if this is a redial that should hurry.
  void hurry();

  // For a query that can wait for the adapter's firmware. See Loop::unlocked().
  [[nodiscard]] progress::Unlocked unlocked() const;
  // The host's ports as they are now. It lets go of the engine's lock to read them.
  [[nodiscard]] Result<std::shared_ptr<const verbs::PortTable>> read_ports() const;
  // The same, unless the last reading is good enough for its offer and its session's rails.
  void refresh_ports() const;
  // Whether the ports that it could use are all down. If so, that is what it would fail with.
  bool waits_for_port();
  // For an inbound call that is no redial, before its queue pair is made.
  Task<> await_turn();
  // An inbound call's right to pin memory.
  void admit();
  // With the keys in force and a fresh nonce, once the remote address is known.
  KeyExchange begin_key_exchange();
  // As must(), for the steps of that exchange. A refusal is counted, and kept for `sluice stat`.
  template <typename T>
  T vet(Result<T> verdict) {
    if (!verdict) refuse_over_key(forward_failure(verdict));
    return std::move(*verdict);
  }
  [[noreturn]] void refuse_over_key(const Failure& failed);
  void on_proved(Fingerprint key) { key_ = key; }
  // For an inbound call, once it has the connector's offer and proof. If that redials, this waits
  // until the session's last link is fenced. False if there is no such session.
  Task<bool> find_session(const wire::Offer& theirs);
  // For an outbound call: a redial that another kind of peer answers has found its own gone.
  void expect(const wire::Dialect& dialect) const;
  // For what may block. It must own what it uses, since the call may end first.
  Task<Status> on_worker(std::function<Status()> work);
  // Before trying again what has timed out. The call's deadline ends the tries.
  Task<> pause(Duration length = std::chrono::milliseconds{20});
  // Commands to a queue pair wait for the adapter's firmware, so these three run them on a worker.
  Task<std::unique_ptr<link::Link>> create_link(std::shared_ptr<adapter::Adapter> adapter);
  // Moves it to INIT, and posts its receives.
  Task<std::unique_ptr<link::Link>> initialise(std::unique_ptr<link::Link> link,
                                               verbs::Transition init);
  // Connects it, and tries again for as long as that times out.
  Task<std::unique_ptr<link::Link>> connect_link(std::unique_ptr<link::Link> link,
                                                 std::function<Status(ibv_qp&)> connect);
  // Hands the link to the engine.
  void establish(std::unique_ptr<link::Link> link, const wire::Dialect& dialect,
                 const verbs::Port& port, session::Addressing addressing);
  // While it watches: what it has learnt, and how to ask the connector for a redial. Without that,
  // ending the call is how.
  void report(protocol::Loss loss, const Error& error) noexcept;
  void ask_for_redials_by(std::function<void()> ask) { ask_for_redial_ = std::move(ask); }

 private:
  friend class ConnectionManager;

  enum class State : std::uint8_t { shaking, established, over };
  // Among the inbound handshakes.
  enum class Place : std::uint8_t { none, waiting, admitted };

  [[nodiscard]] bool redials() const { return session_ && !established() && identity_.redials(); }
  [[nodiscard]] std::optional<Error> ports_down() const;
  // Its age, less its waits for a turn and for commands.
  [[nodiscard]] Duration time_taken(Instant now) const {
    return excused_since_.value_or(now) - began_ - excused_;
  }
  Task<Status> command(std::unique_ptr<link::Link>* link,
                       std::function<Status(adapter::QueuePair&)> work);
  Task<> supervise(Task<> body);
  void start_deadline();
  void on_deadline();
  void fail(const Error& error) noexcept;
  void end_with(protocol::Loss loss, const Error& error) noexcept;

  ConnectionManager& manager_;
  std::optional<protocol::SessionId> session_;
  wire::Identity identity_;
  std::optional<session::Route> route_;
  Patience patience_;
  IpEndpoint remote_;
  std::optional<IpEndpoint> turned_away_at_;
  std::optional<Fingerprint> key_;
  const char* step_ = "connecting";
  Place place_ = Place::none;
  State state_ = State::shaking;
  std::optional<Error> obstacle_;  // What it is waiting out.
  std::function<void()> ask_for_redial_;
  Instant began_;
  // Its waits for a turn and for commands: those that are over, and the present one.
  Duration excused_{};
  std::optional<Instant> excused_since_;
  Timer deadline_;
  link::StillbirthWatch link_watch_;
  ListHook owner_hook_;
  ListHook state_hook_;  // Among the inbound handshakes, or the calls that are over.
  std::optional<Task<>> task_;
};

// How one scheme makes connections.
class Transport : Immovable {
 public:
  virtual ~Transport() = default;
  Status listen(const SocketAddress& local);
  virtual void close_listeners() = 0;
  // Whether ending it and its calls now would wait for the kernel to give up on a peer.
  [[nodiscard]] virtual bool would_block() const { return false; }
  // Ends when the connection needs no more watching, and throws when the peer is lost.
  virtual Task<> dial(Call& call, SocketAddress remote) = 0;
  // In a forked child, before it is destroyed: what it has belongs to the parent.
  virtual void abandon() {}

 protected:
  explicit Transport(ConnectionManager& manager) : manager_{manager} {}
  [[nodiscard]] ConnectionManager& manager() const { return manager_; }

 private:
  virtual Status add_listener(const SocketAddress& local, Absence absence) = 0;

  ConnectionManager& manager_;
};

}  // namespace sluice::connect
