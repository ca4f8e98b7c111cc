#pragma once

#include <memory>
#include <optional>

#include "test/simulation/node.hpp"
#include "wire/handshake.hpp"

namespace sluice::simulation {

// One node's side of a call.
struct End : Immovable {
  enum class State : std::uint8_t { unaware, shaking, linked, over };

  End(Call& of, Node& at);

  [[nodiscard]] End& other() const;
  [[nodiscard]] bool over() const { return state == State::over; }
  // The engine has ended the session, or the node has died.
  void hang_up();
  void fail(const Error& error);

  Call& call;
  Node& node;
  State state = State::unaware;
  Address* address = nullptr;
  std::optional<protocol::SessionId> session;
  Instant over_at;
  bool closed_socket = false;

  // While shaking.
  std::unique_ptr<link::Link> link;
  verbs::Port port;
  wire::Hello hello;
  wire::Offer offer;
  Timer deadline;
};

// One attempt to connect, and the connection that comes of it. It takes the steps of the TCP
// handshake, in their order, with the same terms. In the native dialect the socket then stays open
// and shows the other end's death; in the stock dialect nothing does.
class Call : Immovable {
 public:
  Call(World& world, std::size_t number, Address& from, protocol::SessionId session);

  [[nodiscard]] std::size_t number() const { return number_; }
  [[nodiscard]] bool native() const { return native_; }
  [[nodiscard]] bool whole() const { return !dialer.over() && !acceptor.over(); }
  [[nodiscard]] bool finished() const {
    return dialer.over() && (acceptor.over() || acceptor.state == End::State::unaware);
  }

  // Whether a fault that can end calls has struck either node since it began.
  [[nodiscard]] bool troubled() const {
    return began_ <= std::max(dialer.node.troubled_until, acceptor.node.troubled_until);
  }

  bool step();

  // Something was done that may end it.
  void excuse() { excused_ = true; }
  void on_closed() { closed_ = excused_ = true; }
  void on_transfer_cancelled() { cancelled_ = true; }
  // Throws if it has ended without a cause, or one end has outlived the other for too long.
  void check() const;

  End dialer;
  End acceptor;

 private:
  friend struct End;

  bool shake();
  Status take_turn(End& end);
  Status prepare(End& end);
  Status connect(End& end) const;
  Status establish(End& end);
  bool notice_closed_socket(End& end);
  [[nodiscard]] bool may_end() const;

  World& world_;
  std::size_t number_;
  Instant began_;
  bool native_;
  std::size_t turn_ = 0;
  bool excused_ = false;
  bool closed_ = false;
  bool cancelled_ = false;
  const End* ended_without_cause_ = nullptr;
};

}  // namespace sluice::simulation
