#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "connect/control_thread.hpp"

namespace sluice::cli::doctor {

// An engine of doctor's own. It is the method's code, but shows what BMI hides: the link, and the
// words of an error. Whoever owns it has the engine's lock, except while it waits. A lost link
// fails the step that it was at, where the method would resume and try again.
class Endpoint : Immovable {
 public:
  explicit Endpoint(Options options);
  // Says goodbye to its peers.
  ~Endpoint();

  Status start(std::string_view scheme, const std::optional<HostPort>& listening = {});

  // A peer whose link is open. No message has been sent on it.
  Result<protocol::Peer*> dial(const HostPort& where);
  // The time until the peer's adapter acknowledges `bytes` that its program will ignore.
  Result<sluice::Duration> ping(protocol::Peer& peer, std::size_t bytes);
  // From a peer that was dialled at this endpoint's own address, to its other end.
  Status send_to_self(protocol::Peer& peer, std::size_t bytes);
  // Opens every rail that the session would use. Empty if it can have only one.
  std::vector<session::RailReport> try_rails(protocol::Peer& peer);
  Result<std::shared_ptr<const verbs::PortTable>> ports() { return engine().adapters().ports(); }
  // The latest warning of the library, if it has not been taken yet.
  std::string take_complaint();
  const std::optional<KeyRefusal>& latest_key_refusal() {
    return engine().runtime().latest_key_refusal;
  }

 private:
  protocol::Engine& engine() { return shared_.engine(); }
  bool wait_until(const std::function<bool()>& done);
  bool wait_on_first_link(protocol::Peer& peer, const std::function<bool()>& done);
  bool has_first_link(protocol::Peer& peer);
  sluice::Failure latest_error(Errc code);

  std::mutex log_mutex_;
  std::string latest_complaint_;
  std::string first_loss_;  // The complaint about the first link that was lost.
  // They outlive the engine, which may still be at work on them after a failure.
  std::vector<std::byte> sent_;
  std::vector<std::byte> received_;
  SteadyClock clock_;
  progress::SharedEngine shared_;
  std::unique_lock<progress::SharedEngine> lock_{shared_};
  std::unique_ptr<connect::ControlThread> control_;
};

}  // namespace sluice::cli::doctor
