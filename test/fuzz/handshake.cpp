// A keyed ib:// handshake, against a real listener on the loopback address. The input edits what a
// member would say. Only a response that the right key has signed over the very bytes that were
// sent may get in. Then the same input plays an acceptor to a member.
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <mutex>

#include "connect/control_thread.hpp"
#include "connect/transports.hpp"
#include "test/fuzz/fuzz.hpp"
#include "test/support/key_files.hpp"

namespace sluice::fuzz {
namespace {

using Buffer = std::vector<std::byte>;
using connect::KeyExchange;
using connect::SocketAddress;
using connect::Transcript;

constexpr std::size_t kGreetingBytes = wire::kHelloBytes + wire::kSyncBytes;
const IpAddress kLoopback = IpAddress::from_ipv4({127, 0, 0, 1});

Keys keys_of(std::string_view letters) { return parse_keys(test::key_lines(letters)).value(); }

class Server {
 public:
  Server() {
    const std::scoped_lock lock{shared_};
    demand(shared_.open_descriptors().has_value(), "the engine starts");
    control_ = connect::ControlThread::create(shared_, connect::make_tcp_transport).value();
    while (!control_->manager().listen({"127.0.0.1", port}, true)) ++port;
    demand(control_->start().has_value(), "its thread starts");
  }

  std::uint64_t connects() {
    const std::scoped_lock lock{shared_};
    return shared_.engine().counters()[Counter::connects];
  }

  std::uint16_t port = 20000;

 private:
  static Options options() {
    Options keyed = parse_options("log=off,peer_timeout_ms=1000", "")->options;
    keyed.key_file.keys = keys_of("ab");
    return keyed;
  }

  SteadyClock clock_;
  progress::SharedEngine shared_{clock_, options(), [](LogLevel, std::string_view) {}};
  std::unique_ptr<connect::ControlThread> control_;
};

class Caller {
 public:
  explicit Caller(std::uint16_t port) {
    const linger at_once{1, 0};  // Or closed connections would use up the ports.
    setsockopt(socket_.number(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    SocketAddress to{IpEndpoint{kLoopback, port}};
    demand(::connect(socket_.number(), to.raw(), to.size()) == 0, "the server listens");
  }

  void write(wire::Bytes bytes) const {
    send(socket_.number(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }
  [[nodiscard]] Buffer read(std::size_t count) const {
    Buffer bytes(count);
    const ssize_t got = recv(socket_.number(), bytes.data(), count, MSG_WAITALL);
    bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
    return bytes;
  }
  [[nodiscard]] Buffer read_offer() const {
    Buffer bytes = read(wire::kOfferPrefixBytes);
    const Buffer rest = read(wire::offer_length(bytes).value() - bytes.size());
    bytes.insert(bytes.end(), rest.begin(), rest.end());
    return bytes;
  }
  void finish() const { shutdown(socket_.number(), SHUT_WR); }

 private:
  Descriptor socket_{socket(AF_INET, SOCK_STREAM, 0)};
};

// Triples of bytes: which message, where in it, and the bits to flip.
enum class Target : std::uint8_t { offer_before_signing, offer_after_signing, response, count };

Buffer edited(wire::Bytes message, Target target, wire::Bytes edits) {
  Buffer bytes{message.begin(), message.end()};
  for (; edits.size() >= 3; edits = edits.subspan(3)) {
    if (static_cast<unsigned>(edits[0]) % static_cast<unsigned>(Target::count) ==
        static_cast<unsigned>(target)) {
      bytes[static_cast<std::size_t>(edits[1]) % bytes.size()] ^= edits[2];
    }
  }
  return bytes;
}

// The acceptor's own port serves as the caller's too.
wire::Offer offer_like(wire::Offer offer, const KeyExchange& own) {
  static std::uint64_t sessions = 0;
  offer.features = own.features();
  offer.challenge.reset();
  offer.ports.value().pairing = {0, 0};
  wire::store(std::as_writable_bytes(std::span{offer.identity.emplace().secret}),
              wire::Le64{++sessions});
  return offer;
}

void call_a_member(bool has_key, wire::Bytes edits) {
  static Server& server = *new Server;
  const KeyExchange own{keys_of(has_key ? "ca" : "cd"), KeyExchange::Peer::needs_key, {1}};
  const std::uint64_t connects = server.connects();
  const Caller caller{server.port};
  caller.write(encode(wire::Hello{1, {}, 5}, wire::LinkLayer::infiniband));
  caller.write(encode(wire::SyncWord::question));
  demand(caller.read(kGreetingBytes).size() == kGreetingBytes, "the server goes on answering");
  const Buffer their_bytes = caller.read_offer();
  const wire::Offer theirs = wire::decode_offer(their_bytes).value();

  const Buffer sound = encode(offer_like(theirs, own));
  const Buffer signed_offer = edited(sound, Target::offer_before_signing, edits);
  const Buffer offer = edited(signed_offer, Target::offer_after_signing, edits);
  const wire::Response response =
      own.respond(theirs, Transcript{"ib"}.add(signed_offer).add(their_bytes)).value();
  const Buffer response_bytes = edited(encode(response), Target::response, edits);
  caller.write(offer);
  caller.write(response_bytes);
  caller.finish();
  const bool is_ready =
      std::ranges::equal(caller.read(wire::kSyncBytes), encode(wire::SyncWord::ready));

  const auto sent = wire::decode_response(response_bytes);
  const bool is_proof = has_key && offer == signed_offer && sent && sent->nonce == response.nonce &&
                        std::ranges::count(sent->signatures, response.signatures[1]) > 0;
  demand(is_proof || (!is_ready && server.connects() == connects), "only a proof gets in");
  demand(!is_proof || offer != sound || is_ready, "a member gets in");
}

void answer_a_member(wire::Bytes said) {
  const KeyExchange member{keys_of("ab"), KeyExchange::Peer::needs_key, {1}};
  const auto theirs = wire::decode_offer(said);
  if (!theirs) return;
  const Result<bool> due = member.is_due(*theirs);
  demand(due.value_or(true), "no offer waives the proof");
  const Transcript transcript = Transcript{"ib"}.add(said);
  const auto response = member.respond(*theirs, transcript);
  if (!due || !response) return;
  for (const Signature& claim :
       {response->signatures[0], wire::load<Signature>(said.last(sizeof(Signature)))}) {
    demand(!member.check_confirmation(transcript, claim), "nothing confirms but the key");
  }
}

}  // namespace
}  // namespace sluice::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const sluice::wire::Bytes bytes = std::as_bytes(std::span{data, size});
  if (size > 0) sluice::fuzz::call_a_member(data[0] % 4 != 0, bytes.subspan(1));
  sluice::fuzz::answer_a_member(bytes);
  return 0;
}
