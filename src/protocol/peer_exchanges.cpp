// What OrangeFS needs beyond BMI's rules when a connection ends. Its client takes a new, higher tag
// for each exchange. It posts the receive for the answer, then the request, and then the messages
// of a flow one by one. Left to themselves, the later of these would go to the next connection.
#include <utility>

#include "protocol/peer.hpp"

namespace sluice::protocol {

// A read or write hangs for good if its request is reported after the answer's failed receive.
// Returns whether `send` is such a request, and has been dealt with.
bool Peer::join_lost_answer(Operation& send) {
  const Posting& request = send.posting;
  if (!commons_.follows_exchanges || request.kind != Kind::send_unexpected) return false;
  if (cut_off_ && request.tag <= cut_off_->newest) {
    cut_off_.reset();  // Tags are being used again.
  } else if (link_ && link_->is_open()) {
    return false;
  }
  if (link_ && !link_->is_open() && inbox_.awaits(request.tag)) {
    outbox_.queue(send);  // When the link has ended, its sends fail before its receives.
    return true;
  }
  Operation* const answer = commons_.operations.find_failed_receive(*this, request);
  if (answer != nullptr) commons_.operations.fail_ahead_of(*answer, send);
  return answer != nullptr;
}

// For the same reason it is cancelled first. Of a closed context nothing is reported.
Operation* Peer::unsent_request_of(const Operation& answer) {
  if (!commons_.follows_exchanges || answer.posting.kind != Kind::receive || answer.orphaned) {
    return nullptr;
  }
  for (OperationList* sends : {&outbox_.held_requests(), &outbox_.queued(), &for_next_link_}) {
    for (Operation& send : *sends) {
      if (send.posting.kind == Kind::send_unexpected && send.posting.tag == answer.posting.tag &&
          send.posting.context == answer.posting.context) {
        return &send;
      }
    }
  }
  return nullptr;
}

// The server knows nothing of a flow on the next connection, so it would wait for its job time-out.
// A flow posts its next message at once, which leaves no need to remember this for long.
void Peer::cut_off_exchanges() {
  const std::optional<wire::Tag> newest = std::exchange(newest_request_, std::nullopt);
  if (!commons_.follows_exchanges || !newest) return;
  cut_off_ = {*newest, commons_.basics.timers.now() + commons_.basics.options.peer_timeout};
}

bool Peer::is_cut_off(const Posting& posting) {
  if (cut_off_ && commons_.basics.timers.now() > cut_off_->until) cut_off_.reset();
  return cut_off_ && posting.kind != Kind::send_unexpected && posting.tag <= cut_off_->newest;
}

}  // namespace sluice::protocol
