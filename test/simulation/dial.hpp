#pragma once

#include <array>
#include <memory>

#include "test/simulation/proofs.hpp"
#include "wire/handshake.hpp"

namespace sluice::simulation {

// One attempt to give a call a link. It takes the steps of the TCP handshake, in their order, with
// the same terms. In the native dialect its socket then stays open until a later dial replaces it,
// and shows the other end's death; in the stock dialect nothing does.
class Dial : Immovable {
 public:
  Dial(World& world, Call& call, const session::Redial& request);

  [[nodiscard]] bool finished() const;
  [[nodiscard]] std::uint32_t side_number() const { return identity_.rail; }
  bool step();

  [[nodiscard]] bool is_watched_by(const End& end) const;
  void ask_for_redial() { redial_asked_ = true; }
  void close(const End& end);

 private:
  // One node's part in it.
  struct Side : Immovable {
    enum class State : std::uint8_t { unaware, shaking, watching, closed };

    Side(Dial& dial, End& of);

    End& end;
    State state = State::unaware;
    bool closed_socket = false;  // And the other side has yet to notice.
    std::unique_ptr<link::Link> link;
    verbs::Port port;
    wire::Hello hello;
    wire::Offer offer;
    Timer deadline;
    link::StillbirthWatch link_watch;
  };

  Side& other(const Side& side) { return &side == &dialer_ ? acceptor_ : dialer_; }
  void begin_shaking(Side& side);
  void start_deadline(Side& side);
  void close(Side& side);
  void fail(Side& side, const Error& error);
  bool shake();
  Status prove();
  bool make_way();
  Status take_turn(Side& side);
  Result<adapter::AdapterPort> open_port(Side& side);
  Status prepare(Side& side);
  Status connect(Side& side);
  Status establish(Side& side);
  [[nodiscard]] wire::Dialect dialect(Side& side);
  bool notice_redial_asked();
  bool notice_closed_socket(Side& side);

  World& world_;
  Call& call_;
  wire::Identity identity_;
  std::optional<session::Route> route_;
  bool has_alternatives_;
  Side dialer_;
  Side acceptor_;
  Proofs proofs_{world_};
  std::size_t turn_ = 0;
  std::size_t proved_turn_ = 0;
  bool redial_asked_ = false;
  bool session_gone_ = false;  // The acceptor's last word says so.
};

}  // namespace sluice::simulation
