// Any bytes as a message in each dialect, as a hello and as an offer.
#include <algorithm>
#include <array>
#include <vector>

#include "test/fuzz/fuzz.hpp"
#include "wire/handshake.hpp"
#include "wire/rails.hpp"

namespace sluice::fuzz {
namespace {

bool lies_in(wire::Bytes part, wire::Bytes whole) {
  return part.data() >= whole.data() && part.data() + part.size() <= whole.data() + whole.size();
}

// Apart from the header, whose flow is the link's.
bool encodes_as(const auto& message, wire::Bytes bytes) {
  std::array<std::byte, wire::kStopBytes> again{};
  encode(again, message);
  return std::equal(bytes.begin() + sizeof(wire::Header), bytes.end(),
                    again.begin() + sizeof(wire::Header));
}

void read_message(wire::Bytes bytes, const wire::Dialect& dialect) {
  const auto message = wire::decode(bytes, dialect);
  if (!message) return;
  demand(dialect.resumes() || wire::type_of(bytes) <= wire::Type::pack,
         "only version 2 has its messages");
  if (const auto* eager = std::get_if<wire::Eager>(&*message)) {
    demand(lies_in(eager->payload, bytes) && eager->payload.size() <= wire::kEagerBytes,
           "a payload lies in its message");
  } else if (const auto* grant = std::get_if<wire::Grant>(&*message)) {
    demand(grant->ranges.size() > 0, "a grant has a range");
    const volatile std::uint32_t last_key = grant->ranges[grant->ranges.size() - 1].key;
    static_cast<void>(last_key);
  } else if (const auto* receipt = std::get_if<wire::Receipt>(&*message)) {
    demand(encodes_as(*receipt, bytes.first(wire::kStopBytes - 4)),
           "a receipt survives a round trip");
  } else if (const auto* resume = std::get_if<wire::Resume>(&*message)) {
    demand(encodes_as(*resume, bytes.first(wire::kResumeBytes)), "a count survives a round trip");
  } else if (const auto* ports = std::get_if<wire::Ports>(&*message)) {
    const auto announcement = decode(*ports);
    demand(!announcement || size_of(*announcement) <= bytes.size(), "ports lie in their message");
  } else if (const auto* hail = std::get_if<wire::Hail>(&*message)) {
    demand(decode(*hail).has_value() == (bytes.size() >= wire::kHailBytes),
           "a hail has one length");
  } else if (const auto* pack = std::get_if<wire::Pack>(&*message)) {
    for (wire::Bytes records = pack->records; const auto record = wire::take_record(records);) {
      demand(lies_in(*record, bytes) && wire::type_of(*record) != wire::Type::pack,
             "a record lies in its pack, and is no pack");
      read_message(*record, dialect);
    }
  }
}

void read_handshake(wire::Bytes bytes) {
  if (const auto offer = wire::decode_offer(bytes)) {
    demand(wire::decode_offer(encode(*offer)).value() == *offer, "an offer survives a round trip");
  }
  if (bytes.size() < wire::kHelloBytes) return;
  const auto front = bytes.first<wire::kHelloBytes>();
  if (const auto hello = wire::decode_hello(front, wire::LinkLayer::ethernet)) {
    demand(std::ranges::equal(encode(*hello, wire::LinkLayer::ethernet), front),
           "a hello survives a round trip");
  }
}

}  // namespace
}  // namespace sluice::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace wire = sluice::wire;
  const wire::Bytes bytes = std::as_bytes(std::span{data, size});
  sluice::fuzz::read_message(bytes, {});
  sluice::fuzz::read_message(bytes, {.version = 1, .packs = true});
  sluice::fuzz::read_message(bytes, {.version = 2, .packs = true});
  sluice::fuzz::read_message(bytes, {.version = 2, .packs = true, .rails = true});
  sluice::fuzz::read_handshake(bytes);

  // A hail is longer than any input, and mostly padding.
  std::vector<std::byte> padded{bytes.begin(), bytes.end()};
  padded.resize(wire::kHailBytes);
  sluice::fuzz::read_message(padded, {.version = 2, .packs = true, .rails = true});
  return 0;
}
