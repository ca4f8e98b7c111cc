#include "connect/tcp_handshake.hpp"

#include <array>
#include <utility>
#include <vector>

#include "connect/terms.hpp"

namespace sluice::connect {
namespace {

using wire::SyncWord;
using HelloBytes = std::array<std::byte, wire::kHelloBytes>;

// The steps that both roles take.
class TcpSteps {
 public:
  TcpSteps(Call& call, Socket& socket) : call_{call}, socket_{socket} {}

  void prepare_link() {
    call_.set_step("preparing a queue pair");
    adapter::AdapterPort where = must(call_.engine().adapters().preferred());
    link_ = must(connect::prepare_link(call_.engine(), where));
    port_ = std::move(where.port);
  }

  void write_hello() {
    socket_.write(encode(make_hello(*link_, port_, call_.options()), port_.layer));
  }

  Task<> read_hello() {
    call_.set_step("waiting for the peer's greeting");
    co_await socket_.read(std::span{hello_bytes_}.first(wire::kOldHelloBytes));
    call_.set_step(
        "waiting for the rest of a short greeting, as sent by OrangeFS older than 2.9.8, which is "
        "not supported");
    co_await socket_.read(std::span{hello_bytes_}.subspan(wire::kOldHelloBytes));
    call_.set_step("reading the peer's greeting");
    must(wire::decode_hello(hello_bytes_, wire::LinkLayer::infiniband));
  }

  void write_sync(SyncWord word) { socket_.write(encode(word)); }

  Task<SyncWord> read_sync() {
    call_.set_step("waiting for the peer to be ready");
    std::array<std::byte, wire::kSyncBytes> bytes{};
    co_await socket_.read(bytes);
    co_return wire::decode_sync(bytes);
  }

  void make_offer() {
    ours_ = connect::make_offer(*link_, port_, call_.engine().basics(), socket_.local_address());
  }
  void write_offer() { socket_.write(encode(ours_)); }

  Task<> read_offer() {
    call_.set_step("agreeing on terms");
    std::vector<std::byte> bytes(wire::kOfferPrefixBytes);
    co_await socket_.read(bytes);
    bytes.resize(must(wire::offer_length(bytes)));
    co_await socket_.read(std::span{bytes}.subspan(wire::kOfferPrefixBytes));
    const wire::Offer theirs = must(wire::decode_offer(bytes));
    path_ = must(agreed_path(port_, call_.options(), ours_, theirs, their_hello()));
    dialect_ = wire::agree(ours_, theirs);
  }

  void assume_stock_terms() { path_ = must(stock_path(port_, call_.options(), their_hello())); }

  Task<> connect_queue_pair() {
    auto connect = [path = path_, timeout = call_.options().peer_timeout](ibv_qp& queue_pair) {
      return connect::connect_queue_pair(queue_pair, path, timeout);
    };
    auto connected = call_.off_thread(std::move(link_), connect);
    link_ = co_await connected;
  }

  void establish() { call_.establish(std::move(link_), dialect_, port_.largest_message_bytes); }

  // The socket shows a death at once. A byte on it means that the peer only wants it closed.
  Task<> watch_socket() {
    std::array<std::byte, 1> release{};
    if (socket_.descriptors_are_short()) {
      socket_.write(release);
    } else {
      co_await socket_.read(release);
    }
  }

 private:
  [[nodiscard]] wire::Hello their_hello() const {
    return must(wire::decode_hello(hello_bytes_, port_.layer));
  }

  Call& call_;
  Socket& socket_;
  verbs::Port port_;
  std::unique_ptr<link::Link> link_;
  HelloBytes hello_bytes_{};
  wire::Offer ours_;
  verbs::Path path_;
  wire::Dialect dialect_;
};

}  // namespace

// A stock acceptor never sends first, so the queue pair can stay in INIT until the dialect is
// known.
Task<> shake_as_connector(Call& call, Socket socket) {
  TcpSteps shake{call, socket};
  shake.prepare_link();
  shake.write_hello();
  co_await shake.read_hello();
  shake.write_sync(call.options().stock_dialect ? SyncWord::stock : SyncWord::question);
  const SyncWord reply = co_await shake.read_sync();
  if (reply != SyncWord::answer) {
    shake.assume_stock_terms();
    co_await shake.connect_queue_pair();
    shake.establish();
    co_return;
  }
  shake.make_offer();
  try {
    co_await shake.read_offer();
  } catch (const CallError&) {
    shake.write_offer();  // So that the other side's log names the disagreement too.
    throw;
  }
  co_await shake.connect_queue_pair();
  shake.write_offer();
  const SyncWord last = co_await shake.read_sync();
  if (last != SyncWord::ready) give_up(failure(Errc::protocol, "the peer sent noise"));
  shake.establish();
  co_await shake.watch_socket();
}

// The peer may send as soon as it has read the last word, so the engine gets the link before that.
Task<> shake_as_acceptor(Call& call, Socket socket) {
  TcpSteps shake{call, socket};
  co_await shake.read_hello();
  call.admit();
  shake.prepare_link();
  shake.write_hello();
  const SyncWord word = co_await shake.read_sync();
  if (word != SyncWord::question || call.options().stock_dialect) {
    shake.assume_stock_terms();
    co_await shake.connect_queue_pair();
    shake.establish();
    shake.write_sync(word);
    co_return;
  }
  shake.make_offer();
  shake.write_sync(SyncWord::answer);
  shake.write_offer();
  co_await shake.read_offer();
  co_await shake.connect_queue_pair();
  shake.establish();
  shake.write_sync(SyncWord::ready);
  co_await shake.watch_socket();
}

}  // namespace sluice::connect
