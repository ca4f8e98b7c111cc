#pragma once

#include <optional>
#include <vector>

#include "session/rail_health.hpp"

namespace sluice::session {

// What a connector knows of the peer's ports, and so where it dials. It does nothing itself.
class RailPlanner {
 public:
  RailPlanner(const Connection& first, const wire::PortAddresses& ours, const RailHistory& history);

  void on_announced(const PortPair& main, const wire::Announcement& announcement,
                    const wire::PortAddresses& ours);
  [[nodiscard]] std::uint32_t peers_most_rails() const { return peers_most_rails_; }

  // The side rails to dial now, beside `taken`, which begins with the main one.
  [[nodiscard]] std::vector<Route> missing(const std::vector<PortPair>& taken,
                                           const wire::PortAddresses& ours, std::size_t most,
                                           Instant now) const;

  // Every second redial goes where the last link was, so that the end of an outage is seen soon
  // however many other ways there are.
  void on_main_lost(const Error& cause) { elsewhere_next_ = is_path_fault(cause); }
  std::optional<Route> next_redial(const std::vector<PortPair>& serving,
                                   const wire::PortAddresses& ours);
  void on_resumed();

  // The peer's IP addresses on rails that have served.
  [[nodiscard]] std::vector<IpAddress> proved_addresses() const;

 private:
  [[nodiscard]] const RailHealth& health_of(const PortPair& ports) const;
  [[nodiscard]] std::vector<Route> routes(const wire::PortAddresses& ours,
                                          const wire::PortAddresses& theirs) const;
  [[nodiscard]] std::vector<std::optional<Route>> round_of(const std::vector<Route>& detours) const;
  [[nodiscard]] std::vector<Route> detours(const std::vector<PortPair>& serving,
                                           const wire::PortAddresses& ours) const;
  [[nodiscard]] Route addressed(Route route, unsigned failures) const;

  const RailHistory& history_;
  Addressing addressing_;
  IpAddress home_;  // Where the peer was first reached.
  std::uint64_t noise_;
  Yardstick yardstick_;

  wire::PortAddresses active_;  // The peer's, at its last word.
  wire::PortAddresses known_;   // Also those that have gone down since.
  std::uint32_t peers_most_rails_ = 1;
  PortPair main_;

  std::optional<Route> last_good_;
  std::optional<Route> last_tried_;
  bool elsewhere_next_ = false;
  unsigned rounds_ = 0;  // Of detours.
  unsigned tried_in_round_ = 0;
};

}  // namespace sluice::session
