#include "connect/cm_keys.hpp"

#include <array>
#include <utility>

namespace sluice::connect {
namespace {

// InfiniBand pads private data with zeros.
wire::Bytes offer_in(const CmEvent& event) {
  return event.private_data.first(must(wire::offer_length(event.private_data)));
}

// These offers have no path, so it is the addresses that make a proof useless to a go-between.
Transcript transcript_of(const IpAddress& connector, const IpEndpoint& acceptor,
                         wire::Bytes request, wire::Bytes challenge) {
  const std::array port{wire::Le16{acceptor.port}};
  return Transcript{"rdma"}
      .add(std::as_bytes(std::span{connector.bytes}))
      .add(std::as_bytes(std::span{acceptor.address.bytes}))
      .add(std::as_bytes(std::span{port}))
      .add(request)
      .add(challenge);
}

}  // namespace

std::vector<std::byte> ConnectorKeys::request_with(wire::Offer ours) {
  ours.features |= keys_.features();
  if (!said_) return first_request_ = encode(ours);
  if (encode(ours) != first_request_) {
    give_up(failure(Errc::network_down, "its route moved to another kind of adapter"));
  }
  const auto bytes = encode(response_);
  return {bytes.begin(), bytes.end()};
}

bool ConnectorKeys::is_challenge(const CmId& id, const CmEvent& rejection) {
  const auto theirs = wire::decode_offer(rejection.private_data);
  if (!theirs || !call_.vet(keys_.is_due(*theirs))) return false;
  if ((theirs->features & wire::kWrongKey) != 0) call_.refuse_over_key(keys_.wrong_key());
  if ((theirs->features & wire::kChallengeUnknown) != 0) {
    give_up(
        failure(Errc::reset, "the peer has forgotten its challenge; it is flooded, or restarted"));
  }
  if (!theirs->challenge || said_) return false;
  said_ = transcript_of(id.near_end().address, id.far_end(), first_request_, offer_in(rejection));
  response_ = must(keys_.respond(*theirs, *said_));
  return true;
}

void ConnectorKeys::check_reply(const CmEvent& reply, const std::optional<wire::Offer>& theirs) {
  call_.set_step("checking its key");
  if (!call_.vet(keys_.is_due(theirs))) return;
  const wire::Bytes offer = offer_in(reply);
  if (!said_ || reply.private_data.size() < offer.size() + sizeof(Signature)) {
    call_.refuse_over_key(KeyExchange::unproved());
  }
  const auto confirmation = wire::load<Signature>(reply.private_data, offer.size());
  call_.on_proved(call_.vet(keys_.check_confirmation(said_->add(offer), confirmation)));
}

std::optional<wire::Offer> AcceptorKeys::check_response(const CmEvent& request) {
  const std::optional<wire::Response> response = wire::decode_response(request.private_data);
  if (!response) return std::nullopt;
  call_.set_step("checking its key");
  const OpenChallenges::Entry* const first = challenges_.find(
      response->challenge, call_.remote().address, call_.engine().runtime().timers.now());
  if (first == nullptr) {
    verdict_ = wire::kChallengeUnknown;
    call_.refuse_over_key(failure(Errc::not_permitted,
                                  "the peer answers a challenge that is not open: it replays a "
                                  "handshake, or was too slow"));
  }
  const Result<Key> key = keys_.check_response(first->said, *response);
  if (!key) verdict_ = wire::kWrongKey;
  call_.on_proved(call_.vet(key).fingerprint());
  proof_ = {*key, first->said, *response};
  wire::Offer theirs = first->offer;
  challenges_.close(response->challenge);
  return theirs;
}

std::optional<std::vector<std::byte>> AcceptorKeys::challenge(
    const CmId& id, const CmEvent& request, const std::optional<wire::Offer>& theirs) {
  call_.set_step("agreeing on a key");
  if (proof_ || !call_.vet(keys_.is_due(theirs))) return std::nullopt;
  wire::Offer ours;
  ours.challenge = {challenges_.next_number(), keys_.challenge().value().nonce};
  std::vector<std::byte> bytes = answer_with(ours);
  const IpAddress& caller = call_.remote().address;
  challenges_.add({caller, theirs.value(),
                   transcript_of(caller, id.near_end(), offer_in(request), bytes),
                   call_.engine().runtime().timers.now()});
  return bytes;
}

std::vector<std::byte> AcceptorKeys::answer_with(wire::Offer ours) const {
  ours.features |= keys_.features() | verdict_;
  std::vector<std::byte> bytes = encode(ours);
  if (!proof_) return bytes;
  const Signature confirmation =
      KeyExchange::confirm(proof_->key, Transcript{proof_->said}.add(bytes), proof_->response);
  wire::append(bytes, confirmation);
  return bytes;
}

}  // namespace sluice::connect
