#pragma once

#include <functional>
#include <list>
#include <optional>
#include <vector>

#include "session/rail_planner.hpp"
#include "session/session.hpp"
#include "session/side_rail.hpp"

namespace sluice::session {

// One pair of ports, for the statistics.
struct RailReport {
  enum class State : std::uint8_t { main, serving, probing, down, idle };

  PortPair ports;
  State state;
  BulkBytes bulk_bytes;
  std::uint64_t failovers;
  std::string trouble;                       // Why it is not serving, if that is known.
  std::optional<IpEndpoint> turned_away_at;  // See Connection.
};

const char* name_of(RailReport::State state);

// The rails of a session whose ends have several ports. The connector opens side rails while there
// is bulk traffic, and closes them when that has stopped. Each end tells the other at once of a
// link that it has lost, over the links that are left.
class RailSet : Immovable {
 public:
  RailSet(Session& session, Listener& listener, const Commons& commons, const Connection& first,
          Role role);

  // Transfers.
  void on_transfer(std::size_t bytes);
  Placement place(std::size_t bytes, std::size_t transfers);
  void for_each_side(const std::function<void(Rail&)>& visit);

  // The main link. False if there is nothing to send on it, or no room.
  bool send_next() { return announcement_due_ && announce(); }
  Status on_ports(const wire::Ports& ports);
  void on_notice(const wire::Lost& notice);
  void on_main_stopped(const Error& cause) noexcept;
  void on_main_ended();
  std::optional<Route> next_redial();
  void on_main_resumed(std::uint32_t generation);

  // Side links. If take() fails or throws, nothing has changed.
  [[nodiscard]] bool has_room_for_side() const;
  Status take(Connection connection);
  void on_dial_failed(std::uint32_t number, const Error& error) noexcept;
  // The session is ending. It is told of a loss when the last has gone.
  void give_up_sides() noexcept;
  [[nodiscard]] bool has_sides() const { return !sides_.empty(); }

  // As if there were bulk traffic. False until every pair that it would use has been tried.
  bool try_all();
  [[nodiscard]] std::vector<RailReport> report() const;
  [[nodiscard]] std::vector<IpAddress> proved_addresses() const;

  // For its side rails.
  [[nodiscard]] Runtime& runtime() const { return runtime_; }
  [[nodiscard]] Listener& listener() const { return listener_; }
  [[nodiscard]] Role role() const { return planner_ ? Role::connector : Role::acceptor; }
  void before_serving(SideRail& side);
  void on_serving();
  void on_stopped(SideRail& side, const Error& cause) noexcept;
  void on_breach(const Error& error) noexcept { session_.on_loss(Loss::session, error); }
  void remove(SideRail& side, const Error& cause);

 private:
  // rail_set.cpp
  RailHealth& health_of(const PortPair& ports);
  SideRail* find(std::uint32_t number);
  bool announce();
  void watch_ports();
  void tell_peer(std::uint32_t number, const Error& cause) noexcept;
  void note_loss(RailHealth& health, const Error& cause) noexcept;
  void note_spare() noexcept;

  // rail_upkeep.cpp: the connector's part.
  [[nodiscard]] std::vector<PortPair> pairs_in(SideRail::State least) const;
  [[nodiscard]] std::size_t most_rails() const;
  void on_tick();
  bool traffic_has_stopped(Instant now);
  void ask_for_ports_if_due(Instant now);
  void open_missing(Instant now);
  void close_needless();

  Session& session_;
  Listener& listener_;
  Runtime& runtime_;
  adapter::AdapterSet& adapters_;
  wire::Identity identity_;  // The main link's generation, and the latest side link's number.

  RailHistory history_;
  RailHistory::value_type* main_ = nullptr;  // Null until the peer has named its port.
  bool announcement_due_ = false;
  std::optional<RailPlanner> planner_;
  Instant announced_at_;
  Instant traffic_at_;
  BulkBytes bytes_at_tick_;
  Timer tick_{[this] { on_tick(); }};
  Timer port_watch_{[this] { watch_ports(); }};
  std::list<SideRail> sides_;
};

}  // namespace sluice::session
