// The key exchange over rdma_cm, which has one request and one reply, and no room in the request
// for a proof beside the offer. So the connector asks twice:
//
//   connector                            acceptor
//      |------- request: offer ------------->|
//      |<------ rejection: challenge --------|
//      |------- request: response ---------->|   the first offer stands
//      |<------ reply: offer, confirmation --|
//
// The acceptor makes no queue pair, and touches no session, for a caller that has proved nothing.
#pragma once

#include <optional>
#include <vector>

#include "connect/call.hpp"
#include "connect/cm_channel.hpp"
#include "connect/open_challenges.hpp"

namespace sluice::connect {

// It lasts through both requests. Its methods throw CallError, and so do the acceptor's.
class ConnectorKeys {
 public:
  explicit ConnectorKeys(Call& call) : call_{call}, keys_{call.begin_key_exchange()} {}

  // What the next request carries.
  std::vector<std::byte> request_with(wire::Offer ours);
  // Whether the rejection is a challenge, which the next request will answer.
  bool is_challenge(const CmId& id, const CmEvent& rejection);
  // `theirs` is the offer in it, if any.
  void check_reply(const CmEvent& reply, const std::optional<wire::Offer>& theirs);

 private:
  Call& call_;
  KeyExchange keys_;
  std::vector<std::byte> first_request_;
  std::optional<Transcript> said_;  // Once there is a response.
  wire::Response response_;
};

class AcceptorKeys {
 public:
  AcceptorKeys(Call& call, OpenChallenges& challenges)
      : call_{call}, challenges_{challenges}, keys_{call.begin_key_exchange()} {}

  // If the request is a response, it must prove a key. Returns the offer that it stands for.
  std::optional<wire::Offer> check_response(const CmEvent& request);
  // What to reject the request with, if the caller has a key and has yet to prove it.
  std::optional<std::vector<std::byte>> challenge(const CmId& id, const CmEvent& request,
                                                  const std::optional<wire::Offer>& theirs);
  // What any other answer carries, be it a reply or a rejection.
  [[nodiscard]] std::vector<std::byte> answer_with(wire::Offer ours) const;

 private:
  struct Proof {
    Key key;
    Transcript said;
    wire::Response response;
  };

  Call& call_;
  OpenChallenges& challenges_;
  KeyExchange keys_;
  std::uint32_t verdict_ = 0;  // As a feature.
  std::optional<Proof> proof_;
};

}  // namespace sluice::connect
