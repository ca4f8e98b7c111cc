#include "wire/message.hpp"

namespace sluice::wire {
namespace {

struct RequestLayout {
  EagerLayout front;
  Le64 id;
  Le64 bytes;
};
struct GrantLayout {
  Header header;
  Le64 id;
  Le64 extent;  // CTS: the length of the receive. Grant: its offset in the message.
  Le32 range_count;
  Le32 flags;  // Left-over bytes in a stock CTS.
};
struct OneRangeLayout {
  GrantLayout front;
  Le64 address;
  Le32 bytes;
  Le32 key;
};
struct DoneLayout {
  Header header;
  Le64 id;
};
struct StopLayout {
  DoneLayout front;
  Le32 reason;
  Le32 pad;
};
struct ResumeLayout {
  Header header;
  Le64 received;
};
struct LostLayout {
  Header header;
  Le32 generation;
  Le32 rail;
  Le32 cause;
  Le32 pad;
};
static_assert(sizeof(LostLayout) == kLostBytes);
static_assert(sizeof(RequestLayout) == kRequestBytes && sizeof(OneRangeLayout) == kGrantBytes);
static_assert(sizeof(DoneLayout) == kDoneBytes && sizeof(StopLayout) == kStopBytes);
static_assert(sizeof(GrantLayout) == 32 && sizeof(ResumeLayout) == kResumeBytes);

constexpr std::uint32_t kWantsInvalidation = 1;

std::uint64_t raw(TransferId id) { return static_cast<std::uint64_t>(id); }

[[gnu::cold]] Failure malformed(Bytes bytes) {
  return failure(Errc::protocol, "the peer sent a malformed message (type {}, {} bytes)",
                 load<Header>(bytes).type.load(), bytes.size());
}

template <typename Kind>
Result<Message> decode_eager(Bytes bytes) {
  if (bytes.size() < sizeof(EagerLayout) || bytes.size() > kMessageBytes) return malformed(bytes);
  return Kind{load<EagerLayout>(bytes).tag.load(), bytes.subspan(sizeof(EagerLayout))};
}

Result<Message> decode_request(Bytes bytes) {
  if (bytes.size() < sizeof(RequestLayout)) return malformed(bytes);
  const auto layout = load<RequestLayout>(bytes);
  const std::uint64_t length = layout.bytes.load();
  if (length == 0 || length > kLargestTransfer) {
    return failure(Errc::protocol, "the peer announced a message of {} bytes", length);
  }
  return Request{layout.front.tag.load(), TransferId{layout.id.load()}, length};
}

Result<Message> decode_grant(Bytes bytes, const Dialect& dialect) {
  if (bytes.size() < sizeof(OneRangeLayout)) return malformed(bytes);
  const auto layout = load<GrantLayout>(bytes);
  const Bytes arrays = bytes.subspan(sizeof layout);
  if (arrays.size() != layout.range_count.load() * RangeArrays::kBytesPerRange) {
    return malformed(bytes);
  }
  Grant grant{TransferId{layout.id.load()}, 0, false, RangeArrays{arrays}};
  if (!dialect.is_stock()) {
    grant.offset = layout.extent.load();
    grant.wants_invalidation = (layout.flags.load() & kWantsInvalidation) != 0;
  }
  return grant;
}

Result<Message> decode_done(Bytes bytes) {
  if (bytes.size() < sizeof(DoneLayout)) return malformed(bytes);
  return Done{TransferId{load<DoneLayout>(bytes).id.load()}};
}

template <typename Kind>
Result<Message> decode_stop(Bytes bytes) {
  if (bytes.size() < sizeof(StopLayout)) return malformed(bytes);
  const auto layout = load<StopLayout>(bytes);
  return Kind{TransferId{layout.front.id.load()}, StopReason{layout.reason.load()}};
}

Result<Message> decode_receipt(Bytes bytes) {
  if (bytes.size() < sizeof(StopLayout)) return malformed(bytes);
  const auto layout = load<StopLayout>(bytes);
  Receipt receipt{TransferId{layout.front.id.load()}, std::nullopt};
  if (layout.reason.load() != 0) receipt.failure = StopReason{layout.reason.load()};
  return receipt;
}

Result<Message> decode_resume(Bytes bytes) {
  if (bytes.size() < sizeof(ResumeLayout)) return malformed(bytes);
  return Resume{load<ResumeLayout>(bytes).received.load()};
}

Result<Message> decode_lost(Bytes bytes) {
  if (bytes.size() < sizeof(LostLayout)) return malformed(bytes);
  const auto layout = load<LostLayout>(bytes);
  return Lost{layout.generation.load(), layout.rail.load(), Lost::Cause{layout.cause.load()}};
}

void encode_stop(Space space, Type type, TransferId id, StopReason reason) {
  store(space, StopLayout{{header(type), raw(id)}, static_cast<std::uint32_t>(reason), 0});
}

Type grant_type(const Dialect& dialect) { return dialect.is_stock() ? Type::clear : Type::grant; }

}  // namespace

RemoteRange RangeArrays::operator[](std::size_t index) const {
  const std::size_t count = size();
  return {load<Le64>(arrays_, 8 * index).load(),
          load<Le32>(arrays_, (8 * count) + (4 * index)).load(),
          load<Le32>(arrays_, (12 * count) + (4 * index)).load()};
}

Result<Message> decode(Bytes bytes, const Dialect& dialect) {
  if (bytes.size() < sizeof(Header)) {
    return failure(Errc::protocol, "the peer sent a message of only {} bytes", bytes.size());
  }
  switch (const Type type = type_of(bytes)) {
    case Type::eager:
      return decode_eager<Eager>(bytes);
    case Type::unexpected:
      return decode_eager<Unexpected>(bytes);
    case Type::request:
      return decode_request(bytes);
    case Type::clear:
    case Type::grant:
      if (type == grant_type(dialect)) return decode_grant(bytes, dialect);
      break;
    case Type::done:
      return decode_done(bytes);
    case Type::credit:
      return Credit{};
    case Type::goodbye:
      return Goodbye{};
    case Type::reject:
      if (!dialect.is_stock()) return decode_stop<Reject>(bytes);
      break;
    case Type::abort:
      if (!dialect.is_stock()) return decode_stop<Abort>(bytes);
      break;
    case Type::pack:
      if (dialect.packs) return Pack{bytes.subspan(sizeof(Header))};
      break;
    case Type::receipt:
      if (dialect.resumes()) return decode_receipt(bytes);
      break;
    case Type::resume:
      if (dialect.resumes()) return decode_resume(bytes);
      break;
    case Type::credit_request:
      if (dialect.resumes()) return CreditRequest{};
      break;
    case Type::ports:
      if (dialect.resumes()) return Ports{bytes};
      break;
    case Type::hail:
      if (dialect.resumes()) return Hail{bytes};
      break;
    case Type::lost:
      if (dialect.resumes()) return decode_lost(bytes);
      break;
  }
  return malformed(bytes);
}

Result<Bytes> take_record(Bytes& records) {
  const std::size_t length =
      records.size() < sizeof(Header) ? 0 : load<Header>(records).flow.load();
  if (length < sizeof(Header) || record_bytes(length) > records.size()) {
    return failure(Errc::protocol, "the peer packed a record of {} bytes where {} were left",
                   length, records.size());
  }
  const Bytes record = records.first(length);
  const Type type = type_of(record);
  const bool is_send = type == Type::eager || type == Type::unexpected || type == Type::request;
  if (!is_send || load<Header>(record).serial.load() != 0) return malformed(record);
  records = records.subspan(record_bytes(length));
  return record;
}

void encode(Space space, const Request& request) {
  store(space,
        RequestLayout{{header(Type::request), request.tag, 0}, raw(request.id), request.bytes});
}

void encode(Space space, const Done& done) {
  store(space, DoneLayout{header(Type::done), raw(done.id)});
}

void encode(Space space, const Reject& reject) {
  encode_stop(space, Type::reject, reject.id, reject.reason);
}

void encode(Space space, const Abort& abort) {
  encode_stop(space, Type::abort, abort.id, abort.reason);
}

void encode(Space space, const Receipt& receipt) {
  encode_stop(space, Type::receipt, receipt.id, receipt.failure.value_or(StopReason{}));
}

void encode(Space space, const Resume& resume) {
  store(space, ResumeLayout{header(Type::resume), resume.received});
}

void encode(Space space, const Lost& lost) {
  store(space, LostLayout{header(Type::lost), lost.generation, lost.rail,
                          static_cast<std::uint32_t>(lost.cause), 0});
}

void encode(Space space, const OneRangeGrant& grant, const Dialect& dialect) {
  const GrantLayout front{header(grant_type(dialect)), raw(grant.id),
                          dialect.is_stock() ? grant.range.bytes : grant.offset, 1,
                          grant.wants_invalidation ? kWantsInvalidation : 0};
  store(space, OneRangeLayout{front, grant.range.address, grant.range.bytes, grant.range.key});
}

}  // namespace sluice::wire
