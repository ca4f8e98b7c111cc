#pragma once

#include <cstdint>
#include <optional>

#include "session/listener.hpp"

namespace sluice::session {

class RailSet;

// A link that carries only chunks. Unlike the main one it is never resumed: its chunks are granted
// afresh elsewhere, and a new one takes its place.
//
//   dialling ---> proving ---> serving ---> leaving
//       '------------'-------> failing
//
// The connector proves it by hails, which the acceptor answers. Two fabrics can have the same
// addresses, so a handshake alone does not show that the queue pairs reach each other.
class SideRail final : Immovable, private link::LinkOwner {
 public:
  enum class State : std::uint8_t { dialling, proving, serving, leaving, failing };

  // A connector names the far port that it expects, and how many probes must follow the first hail.
  SideRail(RailSet& set, const wire::Identity& identity, PortPair ports, std::uint32_t probes);
  ~SideRail();

  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] bool is_live() const { return state_ < State::leaving; }
  [[nodiscard]] std::uint32_t number() const { return identity_.rail; }
  [[nodiscard]] const PortPair& ports() const { return ports_; }
  [[nodiscard]] Rail& rail() { return rail_; }
  [[nodiscard]] const Rail& rail() const { return rail_; }

  // If this fails or throws, it has no link.
  Status take_link(Connection connection);
  // Its set is told later, when it may destroy it.
  void give_up(const Error& why) noexcept;

 private:
  enum class Hail : std::uint8_t { none, due, sent };

  bool send_next() override;
  bool on_arrival(wire::Bytes /*message*/) override { return false; }
  Status on_message(wire::Bytes bytes, std::optional<std::uint32_t> invalidated_key) override;
  [[nodiscard]] bool has_open_operations() const override;
  void on_stopped(const Error& error, link::Blame blame) noexcept override;
  void on_ended(const Ending& ending) override;

  [[nodiscard]] bool has_served() const {
    return state_ == State::serving || state_ == State::leaving;
  }
  void hail();
  bool send_hail();
  Status on_hail(wire::Greeting greeting);
  Status on_answer(const wire::Greeting& answer);
  void serve();
  void on_timer();

  RailSet& set_;
  const wire::Identity identity_;
  PortPair ports_;
  Rail rail_{Rail::Kind::side};
  State state_ = State::dialling;
  Hail hail_ = Hail::none;
  std::uint32_t more_hails_;
  std::optional<Error> cause_;  // Of its end.
  Timer timer_{[this] { on_timer(); }};
};

}  // namespace sluice::session
