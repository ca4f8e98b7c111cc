#include "protocol/outbox.hpp"

#include <algorithm>
#include <memory>

#include "protocol/outbound.hpp"
#include "protocol/peer.hpp"

namespace sluice::protocol {
namespace {

constexpr std::size_t kLargestPacked = session::Session::kLargestPacked;

bool is_held(Kind kind, wire::Holds holds) {
  return holds.has(kind == Kind::send ? wire::Backlog::announcements : wire::Backlog::unexpected);
}

// While the peer has no room for payloads, even a small one stays here and is only announced.
bool goes_whole(const Posting& send, wire::Holds holds) {
  const std::size_t bytes = send.buffers.bytes();
  return send.kind == Kind::send_unexpected || bytes == 0 ||
         (bytes <= wire::kEagerBytes && !holds.has(wire::Backlog::payloads));
}

std::size_t wire_bytes(const Posting& send, wire::Holds holds) {
  return goes_whole(send, holds) ? whole_bytes(send) : wire::kRequestBytes;
}

struct PackSize {
  std::size_t records = 0;
  std::size_t bytes = sizeof(wire::Header);
};

PackSize measure_pack(const OperationList& queue, wire::Holds holds) {
  PackSize pack;
  for (const Operation& send : queue) {
    const std::size_t bytes = wire::record_bytes(wire_bytes(send.posting, holds));
    if (bytes > kLargestPacked || pack.bytes + bytes > wire::kMessageBytes ||
        pack.records == wire::kPackRecords || is_held(send.posting.kind, holds)) {
      break;
    }
    ++pack.records;
    pack.bytes += bytes;
  }
  return pack;
}

}  // namespace

Outbox::Outbox(Peer& peer, EngineContext& shared)
    : peer_{peer}, shared_{shared}, share_{peer, shared.shares, memory::PinUse::sending} {}

bool Outbox::send_at_once(session::Session& session, const Posting& posting) {
  if (!is_clear(session)) return false;
  return session.send_at_once(whole_bytes(posting),
                              [&](wire::Space space) { encode_whole(space, posting); });
}

bool Outbox::send_waiting(session::Session& session) {
  const wire::Holds holds = session.peer_holds();
  if (holds.any() || any_set_aside_) [[unlikely]]
    sort_out_held(holds);
  if (queue_.empty()) return false;

  const std::size_t bytes = wire_bytes(queue_.front().posting, holds);
  const bool small = bytes <= kLargestPacked;
  const bool may_pack = small && session.could_pack();
  const PackSize pack = may_pack ? measure_pack(queue_, holds) : PackSize{};
  if (pack.records < 2) {
    return session.offer(bytes, small, [&](wire::Space space) { encode_front(space, holds); });
  }
  return session.offer(pack.bytes, small, [&](wire::Space space) {
    wire::store(space, wire::header(wire::Type::pack));
    for (space = space.subspan(sizeof(wire::Header)); !space.empty();) {
      const std::size_t record_bytes = wire_bytes(queue_.front().posting, holds);
      encode_front(space, holds);
      space = wire::seal_record(space, record_bytes);
    }
    shared_.runtime.counters[Counter::packed_messages] += pack.records;
  });
}

void Outbox::sort_out_held(wire::Holds holds) {
  const auto list_of = [&](Kind kind) -> OperationList& {
    return set_aside_.at(static_cast<std::size_t>(kind));
  };
  for (const Kind kind : {Kind::send, Kind::send_unexpected}) {
    if (!is_held(kind, holds)) queue_.splice(queue_.begin(), list_of(kind));
  }
  while (!queue_.empty() && is_held(queue_.front().posting.kind, holds)) {
    Operation& send = take_front(queue_);
    list_of(send.posting.kind).push_back(send);
  }
  any_set_aside_ = !std::ranges::all_of(set_aside_, &OperationList::empty);
}

void Outbox::encode_front(wire::Space space, wire::Holds holds) {
  Operation& send = queue_.front();
  SLUICE_ASSERT(wire_bytes(send.posting, holds) <= space.size());
  const std::size_t bytes = send.posting.buffers.bytes();
  if (goes_whole(send.posting, holds)) {
    encode_whole(space, send.posting);
    shared_.operations.succeed(take_front(queue_), bytes);
    return;
  }
  const wire::TransferId id{next_id_++};
  wire::encode(space, wire::Request{send.posting.tag, id, bytes});
  peer_.adopt(std::make_unique<Outbound>(peer_, share_, transfers_, send, id));
  queue_.pop_front();
}

Status Outbox::on_grant(const wire::Grant& grant, Rail& rail) {
  if (Transfer* transfer = transfers_.oldest(key_of(grant.id))) {
    return static_cast<Outbound*>(transfer)->on_grant(grant, rail);
  }
  if (!was_announced(grant.id))
    return failure(Errc::protocol, "the peer granted an unknown transfer");
  return peer_.session()->on_late_grant(grant);
}

Status Outbox::on_reject(const wire::Reject& reject) {
  if (Transfer* transfer = transfers_.oldest(key_of(reject.id))) {
    static_cast<Outbound*>(transfer)->on_reject(reject.reason);
  }
  if (was_announced(reject.id)) return {};
  return failure(Errc::protocol, "the peer rejected an unknown transfer");
}

Status Outbox::on_receipt(const wire::Receipt& receipt) {
  if (Transfer* transfer = transfers_.oldest(key_of(receipt.id))) {
    return static_cast<Outbound*>(transfer)->on_receipt(receipt.failure);
  }
  if (was_announced(receipt.id)) return {};
  return failure(Errc::protocol, "the peer confirmed an unknown transfer");
}

bool Outbox::empty() const {
  return queue_.empty() && transfers_.empty() &&
         std::ranges::all_of(set_aside_, &OperationList::empty);
}

Operation* Outbox::find(const Likeness& wanted) {
  Operation* const set_aside = wanted.find_in(set_aside_.at(static_cast<std::size_t>(wanted.kind)));
  return set_aside != nullptr ? set_aside : wanted.find_in(queue_);
}

void Outbox::fail_waiting(Errc code) {
  sort_out_held({});
  while (!queue_.empty()) shared_.operations.fail(take_front(queue_), code);
}

}  // namespace sluice::protocol
