#include "protocol/mailroom.hpp"

#include <algorithm>
#include <memory>
#include <new>

#include "base/assert.hpp"
#include "protocol/peer.hpp"

namespace sluice::protocol {
namespace {

constexpr std::size_t kSlabBytes = 256 * kKiB;
// The most that an arrival adds to two hash tables and to the books of two slabs.
constexpr std::size_t kBookkeepingBytes = 48;

// In front of each payload. BMI frees an unexpected buffer without saying whose it was.
struct alignas(16) Label {
  Peer* lent_for = nullptr;
};
static_assert(sizeof(Label) + wire::kEagerBytes == 16 * kKiB, "the largest must fill its block");

std::byte* block_of(std::byte* payload) { return payload - sizeof(Label); }
Label& label_of(std::byte* payload) {
  return *std::launder(reinterpret_cast<Label*>(block_of(payload)));
}

memory::Span allocate(memory::Pool& pool, std::size_t bytes) {
  const memory::Span block = pool.allocate(bytes, kSlabBytes);
  if (block.empty()) throw std::bad_alloc{};
  return block;
}

void destroy(memory::Pool& records, Arrival& arrival) {
  std::destroy_at(&arrival);
  records.release(reinterpret_cast<std::byte*>(&arrival));
}

std::uint64_t key_of_peer(const Peer& peer) { return reinterpret_cast<std::uintptr_t>(&peer); }

}  // namespace

Mailroom::Mailroom(const Options& options)
    : budgets_{{{options.unexpected_limit}, {options.unclaimed_limit}, {options.unclaimed_limit}}} {
}

// The peers are gone by now, and with them the backlogs.
Mailroom::~Mailroom() {
  unexpected_.clear([&](Arrival& arrival) {
    payloads_.release(block_of(arrival.payload_data));
    destroy(records_, arrival);
  });
}

std::size_t Mailroom::backlog_bytes() const {
  std::size_t bytes = 0;
  for (const BacklogBudget& budget : budgets_) bytes += budget.bytes;
  return bytes;
}

Arrival& Mailroom::create(Peer& peer, wire::Backlog kind, wire::Tag tag, std::size_t bytes) {
  const memory::Span block = allocate(records_, sizeof(Arrival));
  Arrival& arrival = *new (block.data()) Arrival{peer, kind, tag, bytes};
  arrival.cost_bytes = block.size() + kBookkeepingBytes;
  return arrival;
}

Arrival& Mailroom::keep(Peer& peer, wire::Backlog kind, wire::Tag tag, wire::Bytes payload) {
  const memory::Span block = allocate(payloads_, sizeof(Label) + payload.size());
  const auto release = [this](std::byte* unused) { payloads_.release(unused); };
  std::unique_ptr<std::byte, decltype(release)> guard{block.data(), release};
  Arrival& arrival = create(peer, kind, tag, payload.size());
  new (guard.release()) Label;
  arrival.payload_data = block.data() + sizeof(Label);
  // Not std::ranges::copy, which GCC 12 turns into a loop over single bytes.
  std::copy(payload.begin(), payload.end(), arrival.payload_data);
  arrival.cost_bytes += block.size();
  peer.backlog().charge(kind, arrival.cost_bytes);
  return arrival;
}

Arrival& Mailroom::keep(Peer& peer, const wire::Request& announcement) {
  Arrival& arrival =
      create(peer, wire::Backlog::announcements, announcement.tag, announcement.bytes);
  arrival.id = announcement.id;
  peer.backlog().charge(arrival.kind, arrival.cost_bytes);
  return arrival;
}

void Mailroom::discard(Arrival& arrival) {
  if (arrival.payload_data != nullptr) payloads_.release(block_of(arrival.payload_data));
  forget(arrival);
}

void Mailroom::forget(Arrival& arrival) {
  arrival.peer.backlog().refund(arrival.kind, arrival.cost_bytes);
  destroy(records_, arrival);
}

// The peer is retained from here until the caller gives the buffer back, which covers the moment
// between a report and BMI's counting of its address.
void Mailroom::queue_unexpected(Arrival& arrival) {
  const std::uint64_t key = key_of_peer(arrival.peer);
  if (unexpected_.oldest(key) == nullptr) turns_.push_back(arrival);
  unexpected_.push(arrival, key);
  arrival.peer.retain();
  ++unexpected_arrivals_;
}

void Mailroom::discard_unexpected_from(const Peer& peer) {
  while (Arrival* const arrival = unexpected_.take(key_of_peer(peer))) {
    arrival->peer.release();
    discard(*arrival);
  }
}

UnexpectedMessage Mailroom::take_unexpected() {
  SLUICE_ASSERT(!turns_.empty());
  Arrival& arrival = take_front(turns_);
  if (Arrival* const next = unexpected_.second_to(arrival)) turns_.push_back(*next);
  unexpected_.erase(arrival);
  const UnexpectedMessage message{arrival.peer, arrival.tag, {arrival.payload_data, arrival.bytes}};
  label_of(arrival.payload_data).lent_for = &arrival.peer;
  arrival.peer.count_request(arrival.bytes);
  forget(arrival);
  return message;
}

void Mailroom::trim() {
  records_.trim();
  payloads_.trim();
}

bool Mailroom::give_back(std::byte* payload) {
  if (payload == nullptr || !payloads_.is_allocated(block_of(payload))) return false;
  Peer* const peer = label_of(payload).lent_for;
  if (peer == nullptr) return false;
  payloads_.release(block_of(payload));
  peer->release();
  return true;
}

}  // namespace sluice::protocol
