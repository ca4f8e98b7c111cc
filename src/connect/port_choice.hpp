// The choice of a port for one ib:// connection, from this host's ports as they are now.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "connect/call.hpp"
#include "connect/pairing.hpp"

namespace sluice::connect {

// What a transport keeps from one connection to the next.
struct PortNotes {
  // For hosts that run release 0.1.0 and need another port than stock's: the name of that port.
  std::map<IpAddress, std::string> detours;
  std::set<std::string> warnings_given;
};

// The peer can reach only another port than the one that it was greeted from, and cannot be told
// so. The next handshake with it begins on the right one.
struct WrongPort : CallError {
  using CallError::CallError;
};

// Its methods throw CallError.
class PortChoice : Immovable {
 public:
  PortChoice(Call& call, PortNotes& notes, const IpAddress& local);

  [[nodiscard]] const IpAddress& local_address() const { return local_; }
  [[nodiscard]] const std::vector<OwnCandidate>& candidates() const { return candidates_; }
  [[nodiscard]] std::uint8_t place_of(const verbs::Port& port) const;

  // Where to greet a peer from: one that may be unable to move, and one that is known to be able.
  [[nodiscard]] const verbs::Port& cautious_port() const;
  [[nodiscard]] const verbs::Port& closest_port() const;
  // Between the ports of the call's route, if it has one.
  [[nodiscard]] std::optional<wire::Pairing> pair_with(
      std::span<const wire::Candidate> theirs) const;

  // One of these ends the choice, once the peer has shown what it is.
  void settle_with_stock(const verbs::Port& greeted_from);
  // Empty if there is no GID of one kind.
  std::optional<GidPair> settle_with_released(const verbs::Port& greeted_from,
                                              const wire::Offer& theirs);
  void settle_on(const OwnCandidate& chosen, const wire::Identity& identity);

 private:
  [[nodiscard]] const verbs::Port& stock_port() const { return *ports_.front(); }
  [[nodiscard]] const verbs::Port& routed_port() const;
  void insist_on(const verbs::Port& right, const verbs::Port& greeted_from, const char* peer);
  void warn_of_rivals(const verbs::Port& taken, const std::vector<std::string>& rivals,
                      std::string_view why);
  [[nodiscard]] std::vector<std::string> ports_as_close_as(const verbs::Port& taken) const;
  void warn_once(const std::string& warning);

  Call& call_;
  PortNotes& notes_;
  IpAddress local_;
  std::shared_ptr<const verbs::PortTable> table_;
  verbs::Ports ports_;
  std::vector<OwnCandidate> candidates_;
};

}  // namespace sluice::connect
