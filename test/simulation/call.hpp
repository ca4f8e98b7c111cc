#pragma once

#include <algorithm>
#include <list>
#include <optional>

#include "test/simulation/dial.hpp"

namespace sluice::simulation {

// One node's side of a call.
struct End : Immovable {
  enum class State : std::uint8_t { unaware, shaking, linked, over };

  End(Call& of, Node& at) : call{of}, node{at} {}

  [[nodiscard]] End& other() const;
  [[nodiscard]] bool over() const { return state == State::over; }
  // The engine has ended the session, or the node has died.
  void hang_up();
  // What its dials have to tell the engine.
  void take_dialed(protocol::Connection connection);
  Status take_accepted(protocol::Connection connection);
  void report(protocol::Loss loss, const Error& error) const;

  Call& call;
  Node& node;
  State state = State::unaware;
  Address* address = nullptr;
  std::optional<protocol::SessionId> session;
  Instant linked_at;
  Instant over_at;
};

// One attempt to connect, and the session that comes of it. It knows what may end that.
class Call : Immovable {
 public:
  Call(World& world, std::size_t number, Address& from, protocol::SessionId session);

  [[nodiscard]] std::size_t number() const { return number_; }
  [[nodiscard]] bool native() const { return native_; }
  [[nodiscard]] bool resumes() const { return resumes_; }
  [[nodiscard]] bool whole() const { return !dialer.over() && !acceptor.over(); }
  [[nodiscard]] bool finished() const {
    return dialer.over() && (acceptor.over() || acceptor.state == End::State::unaware) &&
           std::ranges::all_of(dials_, &Dial::finished);
  }

  // Whether a fault that can end such a call has struck either node since it began.
  [[nodiscard]] bool troubled() const;

  bool step();
  void redial(const session::Redial& request);
  void let_go_of_side(const End& end, std::uint32_t number);
  void ask_for_redial();
  // An end that takes a new link lets go of its earlier sockets.
  void close_dials_before(const Dial& newest, const End& end);

  void on_life_ending(const Node& node);

  // A fault is about to keep one of its nodes from mending links.
  void on_outage();
  // Unless its dialer knows a pair of ports without that one, it may end.
  void on_one_rail_out();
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

  [[nodiscard]] bool rides_out_outages() const { return resumes_ && ends_linked_ == 2; }
  [[nodiscard]] Instant outage_end() const;
  [[nodiscard]] bool may_end() const;

  World& world_;
  std::size_t number_;
  Instant began_;
  bool native_;
  bool resumes_;
  std::list<Dial> dials_;
  int ends_linked_ = 0;
  Instant outage_began_;
  bool lost_link_in_outage_ = false;
  bool excused_ = false;
  bool closed_ = false;
  bool cancelled_ = false;
  const End* ended_without_cause_ = nullptr;
};

}  // namespace sluice::simulation
