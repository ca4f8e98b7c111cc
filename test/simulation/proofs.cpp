#include "test/simulation/proofs.hpp"

#include <algorithm>

#include "connect/admission.hpp"
#include "test/simulation/violation.hpp"

namespace sluice::simulation {

void Proofs::begin(link::Role role, const Node& node, wire::Offer& offer) {
  using enum connect::KeyExchange::Peer;
  Party& party = role == link::Role::connector ? dialer_ : acceptor_;
  wire::Nonce nonce{};
  for (std::uint8_t& byte : nonce) byte = static_cast<std::uint8_t>(world_.key_random.next());
  party.keys = node.options().key_file.keys;
  party.exchange = {party.keys, connect::needs_key(node.options(), {}) ? needs_key : may_be_keyless,
                    nonce};
  offer.features |= party.exchange.features();
  if (role == link::Role::acceptor) offer.challenge = party.exchange.challenge();
}

Status Proofs::respond(const wire::Offer& dialers, const wire::Offer& acceptors, bool replays) {
  const Result<bool> due = dialer_.exchange.is_due(acceptors);
  if (!due) return forward_failure(due);
  world_.coverage.mark("keys: keyless peer", !*due && !dialer_.keys.empty());
  if (!*due) return {};
  said_.add(encode(dialers)).add(encode(acceptors));
  replayed_ = replays && world_.latest_response;
  response_ =
      replayed_ ? world_.latest_response : dialer_.exchange.respond(acceptors, said_).value();
  world_.latest_response = response_;
  return {};
}

Status Proofs::check_response(const wire::Offer& dialers) {
  if (acceptor_.exchange.is_due(dialers).value_or(!response_) != response_.has_value()) {
    violate("membership", "the ends disagree on whether a key is due");
  }
  if (!response_) return {};
  const Result<Key> key = acceptor_.exchange.check_response(said_, *response_);
  const bool shares_key =
      std::ranges::find_first_of(dialer_.keys, acceptor_.keys) != dialer_.keys.end();
  if (key.has_value() != (shares_key && !replayed_)) {
    violate("membership", "a {} was {}", key ? "stranger" : "member", key ? "let in" : "refused");
  }
  world_.coverage.mark("keys: wrong one refused", !shares_key);
  world_.coverage.mark("keys: replay refused", replayed_);
  if (!key) return forward_failure(key);
  world_.coverage.mark("keys: proved across a rotation", dialer_.keys != acceptor_.keys);
  confirmation_ = connect::KeyExchange::confirm(*key, said_, *response_);
  key_ = key->fingerprint();
  return {};
}

void Proofs::check_confirmation() const {
  if (!response_) return;
  const Result<Fingerprint> key = dialer_.exchange.check_confirmation(said_, confirmation_);
  if (!key || *key != key_) violate("membership", "a true confirmation was not believed");
}

}  // namespace sluice::simulation
