#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "session/rail.hpp"
#include "session/routes.hpp"

namespace sluice::session {

using link::Ending;
using link::Role;

// How a message came.
struct Carrier {
  Rail& rail;
  std::optional<std::uint32_t> invalidated_key;
};

struct Progress {
  bool operator==(const Progress&) const = default;

  wire::TransferId id;
  std::size_t received_bytes;
};

// What a session tells the peer that owns it. An error or an exception ends the session.
class Listener {
 public:
  // Offers the session at most one waiting message, and returns whether it was taken.
  virtual bool send_next() = 0;
  // The short way for the commonest message. False if no receive waits for it.
  virtual bool deliver(wire::Tag tag, wire::Bytes payload) = 0;
  // Never one that is the session's own business, such as a credit or a pack.
  virtual Status on_message(const wire::Message& message, const Carrier& carrier) = 0;
  [[nodiscard]] virtual bool has_open_operations() const = 0;
  // None unless that transfer is being received.
  [[nodiscard]] virtual std::optional<Progress> progress_of(wire::TransferId id) = 0;

  // Before a link's queue pair is destroyed, and after. No grant of that link is good any more.
  virtual void before_link_ends(const Rail& rail) = 0;
  virtual void on_link_lost(const Rail& rail) = 0;
  virtual void on_paused(const Error& cause) = 0;
  // Answered by ResumableSession::take() or on_dial_failed().
  virtual void redial(const Redial& request) = 0;
  virtual void on_resumed() = 0;

  // A side rail is about to carry chunks, or has stopped for a fault. `theirs` is its far port.
  virtual void on_side_ready(const Rail& rail, const std::string& theirs, bool returns) = 0;
  virtual void on_side_failed(const PortPair& ports, const Error& cause) = 0;
  // Whatever was kept to dial or hold the side link of that number can go.
  virtual void let_go_of_side(std::uint32_t number) noexcept = 0;

  // No more is sent or delivered, and no side rail is left. The owner now destroys the session.
  virtual void on_ended(const Ending& ending) = 0;

 protected:
  ~Listener() = default;
};

}  // namespace sluice::session
