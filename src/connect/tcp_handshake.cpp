#include "connect/tcp_handshake.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "connect/terms.hpp"

namespace sluice::connect {
namespace {

using wire::SyncWord;
using HelloBytes = std::array<std::byte, wire::kHelloBytes>;
using SyncBytes = std::array<std::byte, wire::kSyncBytes>;

// On a socket that is kept. Release 0.1.0 takes any byte for the first.
constexpr std::byte kCloseSocket{0};
constexpr std::byte kPleaseRedial{1};

bool is_question(SyncWord word) { return word == SyncWord::question || word == SyncWord::redial; }

Failure noise() { return failure(Errc::protocol, "the peer sent noise"); }

// The steps of both roles, up to a link that the engine has.
class TcpSteps {
 public:
  TcpSteps(Call& call, Socket& socket, PortNotes& notes, link::Role role)
      : call_{call},
        socket_{socket},
        notes_{notes},
        role_{role},
        keys_{call.begin_key_exchange()} {}

  Task<wire::Dialect> take() {
    return role_ == link::Role::connector ? as_connector() : as_acceptor();
  }

 private:
  Task<wire::Dialect> as_connector() {
    begin_choice();
    co_await prepare_greeting(&choice_->cautious_port());
    const SyncWord question = call_.identity().redials() ? SyncWord::redial : SyncWord::question;
    write_greeting(call_.options().stock_dialect ? SyncWord::stock : question);
    co_await read_hello();
    const SyncWord reply = co_await read_sync();
    if (reply != SyncWord::answer) {
      call_.expect(dialect_);
      assume_stock_terms();
      co_await connect_queue_pair();
      establish();
      co_return dialect_;
    }

    make_offer();
    try {
      co_await read_offer();
      agree_on_keys(theirs_);
      co_await settle_on_ports();
    } catch (const WrongPort&) {
      throw;
    } catch (const CallError&) {
      write_offer();  // So that the other side's log names the disagreement too.
      throw;
    }
    const bool acceptor_moves = far_ && far_->port != theirs_.ports->port;
    if (acceptor_moves) {
      write_offer();
      co_await read_offer();
    }
    agree_on_terms();
    call_.expect(dialect_);
    // Whoever is at the other end of a connected queue pair can try to guess the keys of grants.
    if (!proves_key_) co_await connect_queue_pair();
    acceptor_moves ? write_sync(SyncWord::ready) : write_offer();
    if (proves_key_) socket_.write(encode(must(keys_.respond(theirs_, transcript()))));
    co_await expect_ready();
    if (proves_key_) {
      co_await check_confirmation();
      co_await connect_queue_pair();
    }
    establish();
    co_return dialect_;
  }

  // The peer may send as soon as it has read the last word, so the engine gets the link before it.
  Task<wire::Dialect> as_acceptor() {
    co_await read_hello();
    const bool native = !call_.options().stock_dialect;
    const std::optional<SyncWord> early = native ? early_word() : std::nullopt;
    // A redial has its place among the peers already, and may have been given up for a newer one.
    const bool is_newcomer = early != SyncWord::redial;
    if (is_newcomer) {
      if (!keys_.demands_key()) call_.admit();  // One that owes a proof takes no member's place.
      co_await call_.await_turn();
    } else if (socket_.hung_up()) {
      give_up(failure(Errc::reset, "it gave up"));
    }
    const auto reading = call_.read_ports();  // While it is held, the next two steps share it.
    if (is_newcomer) co_await await_port();
    begin_choice();
    const verbs::Port& first =
        early && is_question(*early) ? choice_->closest_port() : choice_->cautious_port();
    co_await prepare_greeting(&first);
    // A stock connector waits for the hello. One that has asked already gets all in one segment.
    early&& is_question(*early) ? socket_.write_first(hello()) : socket_.write(hello());
    const SyncWord word = co_await read_sync();
    if (!is_question(word) || !native) {
      assume_stock_terms();
      co_await connect_queue_pair();
      establish();
      write_sync(word);
      co_return dialect_;
    }

    make_offer();
    socket_.write_first(encode(SyncWord::answer));
    write_offer();
    co_await read_offer();
    agree_on_keys(theirs_);
    const verbs::Port* const greeted_from = port_;
    co_await settle_on_ports();
    if (port_ != greeted_from) {
      write_offer();
      co_await expect_ready();
    }
    if (proves_key_) co_await check_response();
    if (word != SyncWord::redial && keys_.demands_key()) call_.admit();
    agree_on_terms();
    co_await find_session(word == SyncWord::redial);
    co_await connect_queue_pair();
    establish();
    write_sync(SyncWord::ready);
    if (proves_key_) socket_.write(std::as_bytes(std::span{confirmation_}));
    co_return dialect_;
  }

  // OrangeFS would use up its retries in a few seconds if they were turned away.
  Task<> await_port() {
    while (call_.waits_for_port()) {
      co_await call_.pause(std::chrono::milliseconds{100});
      if (socket_.hung_up()) give_up(failure(Errc::reset, "it gave up"));
    }
  }

  void begin_choice() {
    call_.set_step("choosing a port");
    choice_.emplace(call_, notes_, socket_.local_address());
  }

  Task<> prepare_link(const verbs::Port* port) {
    call_.set_step("preparing a queue pair");
    link_.reset();  // Its adapter may have to make room for the next.
    port_ = port;
    const verbs::Transition init = must(init_on(*port, call_.options()));
    auto created = call_.create_link(must(call_.engine().adapters().named(port->device)));
    link_ = co_await created;
    auto initialised = call_.initialise(std::move(link_), init);
    link_ = co_await initialised;
  }

  // Most peers do not need the port that they are greeted from, so its failure can wait.
  Task<> prepare_greeting(const verbs::Port* port) {
    try {
      co_await prepare_link(port);
      co_return;
    } catch (const CallError& thrown) {
      if (port == &choice_->closest_port()) throw;
      greeting_ = Failure{thrown.error};
    }
    co_await prepare_link(&choice_->closest_port());
  }

  [[nodiscard]] HelloBytes hello() const {
    return encode(make_hello(*link_, *port_, call_.options()), port_->layer);
  }

  // In one segment, which only a connector that can change ports sends.
  void write_greeting(SyncWord word) {
    socket_.write_first(hello());
    write_sync(word);
  }

  // A wrong guess costs a turn, a QP and a round trip, no more.
  [[nodiscard]] std::optional<SyncWord> early_word() const {
    SyncBytes bytes{};
    return socket_.peek(bytes) ? std::optional{wire::decode_sync(bytes)} : std::nullopt;
  }

  Task<> find_session(bool said_redial) {
    if (said_redial != (theirs_.identity && theirs_.identity->redials())) {
      give_up(failure(Errc::protocol, "the peer's greeting and its terms disagree"));
    }
    const bool found = co_await call_.find_session(theirs_);
    if (found) co_return;
    write_sync(SyncWord::unknown);
    give_up(failure(Errc::refused, "there is no such session"));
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

  [[nodiscard]] wire::Hello their_hello() const {
    return must(wire::decode_hello(hello_bytes_, port_->layer));
  }

  void write_sync(SyncWord word) { socket_.write(encode(word)); }

  Task<SyncWord> read_sync() {
    call_.set_step("waiting for the peer to be ready");
    SyncBytes bytes{};
    co_await socket_.read(bytes);
    co_return wire::decode_sync(bytes);
  }

  Task<> expect_ready() {
    const SyncWord word = co_await read_sync();
    if (word == SyncWord::unknown) throw SessionGone{"it does not know the session"};
    if (word == SyncWord::wrong_key && proves_key_) call_.refuse_over_key(keys_.wrong_key());
    if (word != SyncWord::ready) give_up(noise());
  }

  void agree_on_keys(const std::optional<wire::Offer>& theirs) {
    call_.set_step("agreeing on a key");
    proves_key_ = call_.vet(keys_.is_due(theirs));
  }

  // The last offers name the queue pairs and their ports, so a proof is of no use to a go-between.
  [[nodiscard]] Transcript transcript() const {
    const bool connects = role_ == link::Role::connector;
    return Transcript{"ib"}
        .add(connects ? our_bytes_ : their_bytes_)
        .add(connects ? their_bytes_ : our_bytes_);
  }

  Task<> check_response() {
    call_.set_step("checking its key");
    std::array<std::byte, wire::kResponseBytes> bytes{};
    co_await socket_.read(bytes);
    const std::optional<wire::Response> response = wire::decode_response(bytes);
    if (!response) give_up(noise());
    const Result<Key> key = keys_.check_response(transcript(), *response);
    if (!key) static_cast<void>(attempt([&] { write_sync(SyncWord::wrong_key); }));
    call_.on_proved(call_.vet(key).fingerprint());
    confirmation_ = KeyExchange::confirm(*key, transcript(), *response);
  }

  Task<> check_confirmation() {
    call_.set_step("checking its key");
    co_await socket_.read(std::as_writable_bytes(std::span{confirmation_}));
    call_.on_proved(call_.vet(keys_.check_confirmation(transcript(), confirmation_)));
  }

  void make_offer() {
    const std::vector<OwnCandidate>& own = choice_->candidates();
    ours_ = connect::make_offer(*link_, *port_, call_.engine(), choice_->local_address());
    ours_.ports = {link_->queue_pair().number(),
                   choice_->place_of(*port_),
                   std::nullopt,
                   {own.begin(), own.end()}};
    ours_.features |= keys_.features();
    if (role_ == link::Role::connector) {
      ours_.identity = call_.identity();
    } else {
      ours_.challenge = keys_.challenge();
    }
  }

  void write_offer() {
    our_bytes_ = encode(ours_);
    socket_.write(our_bytes_);
  }

  Task<> read_offer() {
    call_.set_step("agreeing on terms");
    std::vector<std::byte> bytes(wire::kOfferPrefixBytes);
    co_await socket_.read(bytes);
    bytes.resize(must(wire::offer_length(bytes)));
    co_await socket_.read(std::span{bytes}.subspan(wire::kOfferPrefixBytes));
    theirs_ = must(wire::decode_offer(bytes));
    their_bytes_ = std::move(bytes);
  }

  void assume_stock_terms() {
    agree_on_keys(std::nullopt);
    must(greeting_);
    choice_->settle_with_stock(*port_);
    path_ = must(stock_path(*port_, call_.options(), their_hello()));
  }

  Task<> settle_on_ports() {
    if (!theirs_.ports) {
      meet_released_peer();
    } else if (role_ == link::Role::connector) {
      co_await choose_pairing();
    } else {
      co_await follow_pairing();
    }
  }

  void meet_released_peer() {
    must(greeting_);
    const auto gids = choice_->settle_with_released(*port_, theirs_);
    if (!gids) give_up(mismatch(*port_, ours_, theirs_));
    gids_ = *gids;
  }

  Task<> choose_pairing() {
    const auto pairing = choice_->pair_with(theirs_.ports->candidates);
    if (!pairing) give_up(mismatch(*port_, ours_, theirs_));
    co_await take_pair(pairing->connector, pairing->acceptor);
    ours_.ports->pairing = pairing;
  }

  Task<> follow_pairing() {
    const auto pairing = theirs_.ports->pairing;
    if (!pairing) give_up(mismatch(*port_, ours_, theirs_));
    if (pairing->connector >= theirs_.ports->candidates.size() ||
        pairing->acceptor >= choice_->candidates().size()) {
      give_up(failure(Errc::protocol, "the peer chose a GID that was not offered"));
    }
    co_await take_pair(pairing->acceptor, pairing->connector);
  }

  Task<> take_pair(std::size_t own_index, std::size_t their_index) {
    const OwnCandidate& own = choice_->candidates()[own_index];
    far_ = theirs_.ports->candidates[their_index];
    gids_ = {own.entry, far_->gid, far_->needs_grh};
    choice_->settle_on(own, theirs_.identity.value_or(call_.identity()));
    if (own.on == port_) co_return;
    co_await prepare_link(own.on);
    make_offer();
  }

  void agree_on_terms() {
    call_.set_step("agreeing on terms");
    const std::uint32_t queue_pair =
        theirs_.ports ? theirs_.ports->queue_pair : their_hello().queue_pair;
    path_ = must(agreed_path(*port_, call_.options(), ours_, theirs_, queue_pair, gids_));
    dialect_ = wire::agree(ours_, theirs_);
  }

  Task<> connect_queue_pair() {
    auto connect = [path = path_,
                    retry = retry_time(call_.options(), dialect_)](ibv_qp& queue_pair) {
      return connect::connect_queue_pair(queue_pair, path, retry);
    };
    auto connected = call_.connect_link(std::move(link_), connect);
    link_ = co_await connected;
  }

  void establish() {
    call_.establish(std::move(link_), dialect_, *port_, session::Addressing::by_gid);
  }

  Call& call_;
  Socket& socket_;
  PortNotes& notes_;
  link::Role role_;
  KeyExchange keys_;
  bool proves_key_ = false;
  Signature confirmation_{};
  std::optional<PortChoice> choice_;
  Status greeting_;  // Why the hello is not from the port that it should be from.
  const verbs::Port* port_ = nullptr;
  std::unique_ptr<link::Link> link_;
  HelloBytes hello_bytes_{};
  wire::Offer ours_;
  wire::Offer theirs_;
  std::vector<std::byte> our_bytes_;
  std::vector<std::byte> their_bytes_;
  std::optional<wire::Candidate> far_;
  GidPair gids_;
  verbs::Path path_;
  wire::Dialect dialect_;
};

// The socket shows a death at once, and outlives the link for that.
Task<> watch(Call& call, Socket& socket, const wire::Dialect& dialect, bool link_is_lost) {
  const auto ask = [&] { socket.write_from_engine({&kPleaseRedial, 1}); };
  call.ask_for_redials_by(ask);
  if (link_is_lost) ask();
  std::array<std::byte, 1> word{};
  co_await socket.read(word);
  if (word[0] != kPleaseRedial || !dialect.resumes()) co_return;
  call.report(protocol::Loss::link, {Errc::reset, "the peer has lost its end"});
  co_await socket.read(word);  // A link is lost only once, so nothing but the end can follow.
}

Task<> shake(Call& call, Socket socket, PortNotes& notes, link::Role role) {
  // That can happen while the last words are being written, and the request must follow them.
  bool link_is_lost = false;
  call.ask_for_redials_by([&] { link_is_lost = true; });
  auto steps = std::make_unique<TcpSteps>(call, socket, notes, role);
  Task<wire::Dialect> handshake = steps->take();
  const wire::Dialect dialect = co_await handshake;
  if (dialect.is_stock() || call.identity().is_side()) co_return;
  steps.reset();  // A connection does not keep its table of ports.
  if (socket.descriptors_are_short()) {
    socket.write({&kCloseSocket, 1});
  } else {
    co_await watch(call, socket, dialect, link_is_lost);
  }
}

}  // namespace

Task<> shake_as_connector(Call& call, Socket socket, PortNotes& notes) {
  return shake(call, std::move(socket), notes, link::Role::connector);
}

Task<> shake_as_acceptor(Call& call, Socket socket, PortNotes& notes) {
  return shake(call, std::move(socket), notes, link::Role::acceptor);
}

}  // namespace sluice::connect
