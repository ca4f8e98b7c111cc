#pragma once

#include <optional>

#include "connect/key_exchange.hpp"
#include "test/simulation/node.hpp"

namespace sluice::simulation {

// The key exchange of one dial, with the real steps. The model knows which keys each end began with
// and whether the response was replayed, and so what the verdict must be.
class Proofs {
 public:
  explicit Proofs(World& world) : world_{world} {}

  void begin(link::Role role, const Node& node, wire::Offer& offer);
  // The dialer's step, the acceptor's, and the dialer's again.
  Status respond(const wire::Offer& dialers, const wire::Offer& acceptors, bool replays);
  Status check_response(const wire::Offer& dialers);
  void check_confirmation() const;

  [[nodiscard]] const std::optional<Fingerprint>& key() const { return key_; }

 private:
  struct Party {
    Keys keys;
    connect::KeyExchange exchange;
  };

  World& world_;
  Party dialer_;
  Party acceptor_;
  connect::Transcript said_{"ib"};
  std::optional<wire::Response> response_;
  bool replayed_ = false;
  Signature confirmation_{};
  std::optional<Fingerprint> key_;
};

}  // namespace sluice::simulation
