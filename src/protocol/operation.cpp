#include "protocol/operation.hpp"

#include <algorithm>

#include "protocol/peer.hpp"

namespace sluice::protocol {
namespace {

// Whether an operation before `place` must be reported ahead of this one.
bool must_wait(const Operation& operation, OperationList& held, OperationList::iterator place) {
  return std::any_of(held.begin(), place, [&](const Operation& earlier) {
    return earlier.posting.tag == operation.posting.tag &&
           earlier.posting.context == operation.posting.context;
  });
}

}  // namespace

Operation* Likeness::find_in(OperationList& list) const {
  const auto found = std::ranges::find_if(list, [&](const Operation& operation) {
    const Posting& posted = operation.posting;
    return posted.kind == kind && posted.tag == tag && posted.context == context;
  });
  return found == list.end() ? nullptr : &*found;
}

void Operations::fail(Operation& operation, Errc code) {
  operation.outcome = code;
  ++runtime_.counters[Counter::failed_operations];
  if (observer_ != nullptr && !operation.orphaned && observer_->withholds(operation)) {
    operation.finished = true;
    ++finishes_;
  } else {
    finish(operation);
  }
}

bool Operations::is_answer_to_held(const Operation& operation) {
  OperationList& held = operation.peer->held_reports;
  return operation.outcome != Errc::cancelled && must_wait(operation, held, held.end());
}

void Operations::hold_answers_to(Operation& send) {
  SLUICE_ASSERT(!send.hook.is_linked());
  send.peer->held_reports.push_back(send);
}

void Operations::release_answers(Peer& peer) {
  OperationList& held = peer.held_reports;
  for (auto next = held.begin(); next != held.end();) {
    const auto place = next++;
    const bool is_open_send = !place->finished && place->posting.kind != Kind::receive;
    if (!is_open_send && !must_wait(*place, held, place)) report_now(*place);
  }
}

void Operations::report_now(Operation& finished) {
  finished.hook.unlink();
  to_report_[finished.posting.context].push_back(finished);
  ++finishes_;
}

void Operations::finish_orphan(Operation& operation) {
  operation.hook.unlink();
  release_answers(*operation.peer);
  copies_.erase(&operation);
  close(operation);
}

void Operations::start_clock(Operation& operation) const {
  operation.posted = runtime_.timers.now();
}

void Operations::time_transfer(const Operation& operation) {
  Histogram& times =
      operation.posting.kind == Kind::receive ? runtime_.receive_times : runtime_.send_times;
  times.add(runtime_.timers.now() - operation.posted);
}

Tick Operations::age_of(const Operation& operation) const {
  const bool awaits_message = operation.match.is_linked();
  return tick_ - std::max(operation.opened, awaits_message ? operation.peer->last_transfer() : 0);
}

const Operation* Operations::oldest() {
  const Operation* found = nullptr;
  for_each([&](const Operation& each) {
    if (found == nullptr || age_of(each) > age_of(*found)) found = &each;
  });
  return found;
}

void Operations::copy_buffers(Operation& send) {
  memory::BufferList& buffers = send.posting.buffers;
  auto copy = std::make_unique_for_overwrite<std::byte[]>(buffers.bytes());
  buffers.gather({copy.get(), buffers.bytes()});
  buffers = {copies_.emplace(&send, std::move(copy)).first->second.get(), buffers.bytes()};
}

}  // namespace sluice::protocol
