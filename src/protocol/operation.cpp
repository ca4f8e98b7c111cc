#include "protocol/operation.hpp"

#include "protocol/peer.hpp"

namespace sluice::protocol {

Operation& Operations::open(Peer& peer, const Posting& posting) {
  Operation& operation = pool_.create(peer, peer.address(), posting);
  peer.retain();
  ++counters_[Counter::open_operations];
  return operation;
}

void Operations::succeed(Operation& operation, std::size_t bytes) {
  operation.actual_bytes = bytes;
  if (operation.posting.kind == Kind::receive) {
    operation.peer->count_received(bytes);
  } else {
    operation.peer->count_sent(bytes);
  }
  finish(operation);
}

void Operations::fail(Operation& operation, Errc code) {
  operation.outcome = code;
  ++counters_[Counter::failed_operations];
  finish(operation);
}

Operation* Operations::find_failed_receive(const Peer& peer, const Posting& posting) {
  for (Operation& operation : to_report_[posting.context]) {
    if (operation.outcome != Errc::none && operation.posting.kind == Kind::receive &&
        operation.peer == &peer && operation.posting.tag == posting.tag) {
      return &operation;
    }
  }
  return nullptr;
}

void Operations::fail_ahead_of(Operation& failed, Operation& operation) {
  OperationList& reports = to_report_[failed.posting.context];
  reports.insert(reports.iterator_to(failed), operation);
  fail(operation, failed.outcome);
}

void Operations::finish(Operation& operation) {
  operation.finished = true;
  if (operation.orphaned) [[unlikely]] {
    close(operation);
    return;
  }
  if (!operation.hook.is_linked()) keep_place(operation);
  ++finishes_;
}

void Operations::close(Operation& operation) {
  Peer& peer = *operation.peer;
  pool_.destroy(operation);
  --counters_[Counter::open_operations];
  peer.release();
}

}  // namespace sluice::protocol
