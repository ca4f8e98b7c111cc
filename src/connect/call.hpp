#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "connect/socket_address.hpp"
#include "connect/task.hpp"
#include "connect/workers.hpp"
#include "protocol/engine.hpp"

namespace sluice::connect {

class Switchboard;

// One connection as the control thread sees it: a handshake with a deadline, and after that a
// watch for the peer's death. Its methods throw CallError.
class Call : Immovable {
 public:
  // Outbound with the engine's session, inbound without.
  Call(Switchboard& switchboard, std::optional<protocol::SessionId> session);

  [[nodiscard]] protocol::Engine& engine() const;
  [[nodiscard]] const Options& options() const { return engine().basics().options; }
  [[nodiscard]] bool established() const { return established_; }

  void set_remote(const IpEndpoint& remote) { remote_ = remote; }
  // For the message if it fails from here on: "waiting for the peer's greeting".
  void set_step(const char* step) { step_ = step; }

  // An inbound call's right to pin memory.
  void admit();
  // For what may block. It must own what it uses, since the call may end first.
  Task<> on_worker(std::function<Status()> work);
  // The same for a link's queue pair.
  Task<std::unique_ptr<link::Link>> off_thread(std::unique_ptr<link::Link> link,
                                               std::function<Status(ibv_qp&)> connect);
  // Hands the link to the engine.
  void establish(std::unique_ptr<link::Link> link, const wire::Dialect& dialect,
                 std::uint32_t largest_write_bytes);

 private:
  friend class Switchboard;

  Task<> supervise(Task<> body);
  void fail(const Error& error);

  Switchboard& switchboard_;
  std::optional<protocol::SessionId> session_;
  IpEndpoint remote_;
  const char* step_ = "connecting";
  bool admitted_ = false;
  bool established_ = false;
  Instant began_;
  Timer deadline_;
  ListHook owner_hook_;
  ListHook state_hook_;  // Among the inbound handshakes, or the calls that are over.
  std::optional<Task<>> task_;
};

// How one scheme makes connections.
class Transport : Immovable {
 public:
  virtual ~Transport() = default;
  virtual Status listen(const SocketAddress& local) = 0;
  // Ends when the connection needs no more watching, and throws when the peer is lost.
  virtual Task<> dial(Call& call, SocketAddress remote) = 0;
  // In a forked child, before it is destroyed: what it has belongs to the parent.
  virtual void abandon() {}
};

}  // namespace sluice::connect
