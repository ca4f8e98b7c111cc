// The messages of both dialects. doc/wire-protocol.md draws them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <variant>

#include "base/error.hpp"
#include "wire/bytes.hpp"
#include "wire/dialect.hpp"

namespace sluice::wire {

enum class Type : std::uint16_t {
  eager = 1,
  unexpected = 2,
  request = 3,  // RTS
  clear = 4,    // CTS: the one grant of a stock rendezvous
  done = 5,
  credit = 6,
  goodbye = 7,
  grant = 8,
  reject = 9,
  abort = 10,
  pack = 11,
  receipt = 12,
  resume = 13,
  credit_request = 14,
  ports = 15,
  hail = 16,
  lost = 17,
};

// Those that both ends count, and that are sent again on a new link unless they have arrived. The
// rest mean nothing beyond their link.
constexpr bool is_counted(Type type) {
  using enum Type;
  return type == eager || type == unexpected || type == request || type == pack || type == reject ||
         type == abort || type == receipt;
}

using Tag = std::int32_t;
enum class TransferId : std::uint64_t {};

// Kinds of message that pile up when nobody takes them; a receiver can hold back each.
enum class Backlog : std::uint8_t { unexpected, payloads, announcements };
constexpr std::size_t kBacklogKinds = 3;

class Holds {
 public:
  Holds() = default;
  explicit Holds(std::uint8_t bits) : bits_{bits} {}

  [[nodiscard]] bool any() const { return bits_ != 0; }
  [[nodiscard]] bool has(Backlog kind) const { return (bits_ & bit(kind)) != 0; }
  [[nodiscard]] std::uint8_t bits() const { return bits_; }
  void set(Backlog kind, bool held) {
    bits_ = static_cast<std::uint8_t>(held ? bits_ | bit(kind) : bits_ & ~bit(kind));
  }
  bool operator==(const Holds&) const = default;

 private:
  static unsigned bit(Backlog kind) { return 1U << static_cast<unsigned>(kind); }
  std::uint8_t bits_ = 0;
};

// What a link adds to every send: news of the traffic in the other direction, and its own place.
struct Flow {
  std::uint32_t credits = 0;
  Holds holds{};
  std::uint16_t serial = 0;
};

struct Header {
  Le16 type;
  Le16 serial;  // How many messages its link has carried before. Before version 2, always 0.
  Le32 flow;    // Credits, with the holds in the top byte. Inside a pack: the record's length.
};
struct EagerLayout {
  Header header;
  Little<Tag> tag;
  Le32 pad;
};
static_assert(sizeof(Header) == 8 && sizeof(EagerLayout) == 16);

constexpr std::size_t kMessageBytes = 16384;
constexpr std::size_t kEagerBytes = kMessageBytes - sizeof(EagerLayout);
constexpr std::size_t kLargestTransfer = INT32_MAX;  // BMI reports the limit in an int.
constexpr std::size_t kRequestBytes = 32;
constexpr std::size_t kGrantBytes = 48;
constexpr std::size_t kDoneBytes = 16;
constexpr std::size_t kStopBytes = 24;
constexpr std::size_t kResumeBytes = 16;
constexpr std::size_t kLostBytes = 24;
constexpr std::size_t kPackRecords = 64;

struct RemoteRange {
  std::uint64_t address = 0;
  std::uint32_t bytes = 0;
  std::uint32_t key = 0;

  bool operator==(const RemoteRange&) const = default;
};

// The three arrays of a grant, left where they arrived.
class RangeArrays {
 public:
  explicit RangeArrays(Bytes arrays) : arrays_{arrays} {}

  [[nodiscard]] std::size_t size() const { return arrays_.size() / kBytesPerRange; }
  RemoteRange operator[](std::size_t index) const;

  static constexpr std::size_t kBytesPerRange = 16;

 private:
  Bytes arrays_;
};

enum class StopReason : std::uint32_t {
  cancelled = 1,
  too_large = 2,
  no_memory = 3,
  failed = 4,
  abandoned = 5,  // Cancelled, but the sender's caller does not know that.
};

struct Eager {
  Tag tag;
  Bytes payload;
};
struct Unexpected {
  Tag tag;
  Bytes payload;
};
struct Request {
  Tag tag;
  TransferId id;
  std::size_t bytes;
};
struct Grant {
  TransferId id;
  std::size_t offset;
  bool wants_invalidation;
  RangeArrays ranges;
};
struct Done {
  TransferId id;
};
struct Credit {};
struct Goodbye {};
struct Reject {
  TransferId id;
  StopReason reason;
};
struct Abort {
  TransferId id;
  StopReason reason;
};
struct Pack {
  Bytes records;
};
// The receiver's last word on a transfer.
struct Receipt {
  TransferId id;
  std::optional<StopReason> failure;
};
struct Resume {
  std::uint64_t received;  // Counted messages, since the session began.
};
struct CreditRequest {};
// wire/rails.hpp reads these two.
struct Ports {
  Bytes whole;
};
struct Hail {
  Bytes whole;
};
// The sender has fenced another link of the session, which had these numbers in its identity.
struct Lost {
  std::uint32_t generation;
  std::uint32_t rail;
  enum class Cause : std::uint32_t { choice = 0, path = 1, other = 2 } cause;
};

using Message = std::variant<Eager, Unexpected, Request, Grant, Done, Credit, Goodbye, Reject,
                             Abort, Pack, Receipt, Resume, CreditRequest, Ports, Hail, Lost>;

inline bool concerns_rails(const Message& message) {
  return std::holds_alternative<Ports>(message) || std::holds_alternative<Hail>(message) ||
         std::holds_alternative<Lost>(message);
}

// Decoders check every length and count, and that the dialect has the message.
Result<Message> decode(Bytes bytes, const Dialect& dialect);
// Takes the next record off the front of a pack.
Result<Bytes> take_record(Bytes& records);

// `bytes` holds at least a header.
inline Type type_of(Bytes bytes) { return Type{load<Header>(bytes).type.load()}; }

// What decode() would give for the commonest message, at a fraction of the cost. Else nothing.
inline std::optional<Eager> as_eager(Bytes bytes) {
  if (bytes.size() < sizeof(EagerLayout) || bytes.size() > kMessageBytes ||
      type_of(bytes) != Type::eager) {
    return std::nullopt;
  }
  return Eager{load<EagerLayout>(bytes).tag.load(), bytes.subspan(sizeof(EagerLayout))};
}

constexpr unsigned kHoldsShift = 24;

inline Flow flow_of(Bytes bytes, const Dialect& dialect) {
  const std::uint32_t field = load<Header>(bytes).flow.load();
  const std::uint16_t serial = load<Header>(bytes).serial.load();
  if (dialect.is_stock()) [[unlikely]]
    return {field, {}, serial};
  return {field & ((1U << kHoldsShift) - 1), Holds{static_cast<std::uint8_t>(field >> kHoldsShift)},
          serial};
}

// Encoders write whole messages with no flow; the link stamps that on as the message leaves.
inline void stamp(Space message, Flow flow) {
  const Le32 field = flow.credits | (std::uint32_t{flow.holds.bits()} << kHoldsShift);
  store(message, field, offsetof(Header, flow));
  store(message, Le16{flow.serial}, offsetof(Header, serial));
}

constexpr Header header(Type type) { return {static_cast<std::uint16_t>(type), 0, 0}; }

// Returns where the payload goes.
inline Space encode_eager(Space space, Type type, Tag tag) {
  store(space, EagerLayout{header(type), tag, 0});
  return space.subspan(sizeof(EagerLayout));
}

void encode(Space space, const Request& request);
void encode(Space space, const Done& done);
void encode(Space space, const Reject& reject);
void encode(Space space, const Abort& abort);
void encode(Space space, const Receipt& receipt);
void encode(Space space, const Resume& resume);
void encode(Space space, const Lost& lost);

// Sluice offers one range a grant: a stock sender cannot overflow on that, or misplace bytes.
struct OneRangeGrant {
  TransferId id;
  std::size_t offset;
  bool wants_invalidation;
  RemoteRange range;
};
void encode(Space space, const OneRangeGrant& grant, const Dialect& dialect);

// Records start on multiples of 8.
constexpr std::size_t record_bytes(std::size_t message_bytes) { return (message_bytes + 7) & ~7UL; }

// Makes a record of the message of `message_bytes` at the front of `space`; returns the rest.
inline Space seal_record(Space space, std::size_t message_bytes) {
  store(space, Le32{static_cast<std::uint32_t>(message_bytes)}, offsetof(Header, flow));
  for (std::size_t i = message_bytes; i < record_bytes(message_bytes); ++i) space[i] = {};
  return space.subspan(record_bytes(message_bytes));
}

}  // namespace sluice::wire
