// A live engine on the soft adapter. The input scripts both its caller and a peer that says
// whatever it likes, on main and side links that may be lost and replaced at any moment. However
// that ends, every operation is reported, no byte outside a receive changes, and no adapter can
// touch a buffer afterwards.
#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <list>
#include <optional>
#include <vector>

#include "connect/terms.hpp"
#include "host/exchanges.hpp"
#include "session/resumable_session.hpp"
#include "soft/simulation.hpp"
#include "test/fuzz/fuzz.hpp"
#include "test/support/links.hpp"
#include "wire/rails.hpp"

namespace sluice::fuzz {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kGuardBytes = 16;
constexpr std::byte kGuard{0xa5};
constexpr std::size_t kMostSteps = 48;
constexpr const char* kLowLimit = "pinned_limit=768K";
constexpr const char* kLimitForTwoRails = "pinned_limit=4M";
constexpr std::array<std::uint32_t, 8> kSizes{0, 1, 100, 16368, 16369, 20000, 40000, 70000};

// One host with an engine, and a link that the engine has not been given.
struct End {
  End(soft::Simulation& world, const Clock& clock, const char* settings,
      const char* limit = kLowLimit)
      : host{world.add_host(settings)},
        engine{clock,
               jobs,
               parse_options("unexpected_limit=0,unclaimed_limit=0,log=off", limit)->options,
               {}} {
    demand(engine.adapters().open_descriptors().has_value(), "descriptors open");
  }

  bool prepare_link(soft::Simulation& world) {
    link.reset();
    world.select(host);
    const auto prepare = [&](const adapter::AdapterPort& where) {
      port = where.port;
      return test::prepare_link(engine, where).map([&](auto made) { link = std::move(made); });
    };
    return engine.adapters().preferred().and_then(prepare).has_value();
  }

  bool connect_to(End& other) {
    const Options& options = engine.runtime().options;
    const auto path =
        connect::stock_path(port, options, connect::make_hello(*other.link, other.port, options));
    return connect::connect_queue_pair(link->queue_pair().handle(), path.value(), 1s).has_value();
  }

  soft::HostId host;
  protocol::JobQueue jobs;
  protocol::Engine engine;
  verbs::Port port;
  std::unique_ptr<link::Link> link;
};

// The rogue's end of a link.
struct Mouth {
  std::unique_ptr<link::Link> link;
  std::uint16_t said = 0;
};

class Bout final : Clock, protocol::Connector {
 public:
  explicit Bout(FuzzedDataProvider& script)
      : script_{script},
        settings_{script.PickValueInArray({"profile=mlx5", "profile=tavor,send_queue=1"})},
        victim_dials_{script.ConsumeBool()} {
    observe_invariants([](const char* what) { demand(false, what); });
    demand(connect_links(main_), "queue pairs connect");
    verbs::Device& device = main_.link->adapter().device();
    target_key_ = device.own<verbs::MrHandle>(
        ibv_reg_mr(device.protection_domain(), target_.data(), target_.size(),
                   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
    speech_key_ = device.own<verbs::MrHandle>(
        ibv_reg_mr(device.protection_domain(), speech_.data(), sizeof speech_, 0));

    wire::Offer offer = connect::make_offer(*victim_.link, victim_.engine);
    offer.version = script.PickValueInArray<std::uint16_t>({2, 2, 1, 0});
    offer.identity = identity_;
    if (script.ConsumeBool()) offer.features |= wire::kTakesRails | wire::kHasSeveralPorts;
    if (offer.version > 0) dialect_ = wire::agree(offer, offer);
    if (script.ConsumeBool()) exchanges_.emplace(victim_.engine);
    peers().set_connector(this);
    if (victim_dials_) {
      peer_ = &peers().look_up({"rogue", 1}, nullptr);
      post();  // It begins the session that the link is for.
      peers().on_dialed(session_, connection(identity_));
    } else {
      session_ = peers().on_accepted(connection(identity_)).value();
      peer_ = &*peers().begin();
    }
    peer_->retain();
    demand(peer_->session() != nullptr, "a link opens");
  }

  void play() {
    for (std::size_t steps = 0; steps < kMostSteps && script_.remaining_bytes() > 0; ++steps) {
      const auto move = script_.ConsumeIntegral<std::uint8_t>();
      if (peer_->session() == nullptr) break;
      const unsigned kind = move % 14U;
      if (kind == 0) say(small() == 3 ? side_ : main_, script_.ConsumeBytes<std::byte>(move / 2U));
      if (kind >= 1 && kind <= 3) say(main_, plausible());
      if (kind == 4 || kind == 5) post();
      if (kind == 6 && !buffers_.empty()) cancel(move / 14U % buffers_.size());
      if (kind == 7) world_.advance(move * (move < 200 ? 5ms : 50ms));
      if (kind == 8) lose_link();
      if (kind == 9 || kind == 10) replace_link();
      if (kind == 11) open_side_link();
      if (kind > 11) say(side_, plausible());
      run(move / 64U == 0 ? 1 : 8);
    }
    for (int round = 0; round < 4; ++round) {
      peers().on_lost(session_, protocol::Loss::session, {Errc::reset, "the bout is over"});
      run(1);
      world_.advance(400ms);
    }
    demand(buffers_.empty(), "every operation is reported");
    demand(victim_.engine.counters()[Counter::kept_bytes] == 0, "no copy outlives its session");
  }

 private:
  struct Buffer {
    std::vector<std::byte> guarded;
    protocol::Operation* operation;
  };

  [[nodiscard]] Instant now() const override { return Instant{world_.now() + 1h}; }
  void dial(protocol::SessionId session, std::span<const HostPort> /*addresses*/) override {
    session_ = session;
  }
  void redial(protocol::SessionId /*session*/, const session::Redial& request) override {
    if (request.identity.is_side()) {
      side_identity_ = request.identity;
      return;
    }
    identity_ = request.identity;
    redial_open_ = true;
  }
  void let_go_of_side(protocol::SessionId /*session*/, std::uint32_t /*number*/) noexcept override {
  }
  void ask_for_redial(protocol::SessionId /*session*/) noexcept override {}
  void hang_up(protocol::SessionId /*session*/) override { redial_open_ = false; }

  protocol::PeerTable& peers() { return victim_.engine.peers(); }
  protocol::Connection connection(const wire::Identity& identity) {
    return {std::move(victim_.link), dialect_, {victim_.port.name, 1, kMiB}, {}, identity};
  }
  std::uint32_t small() { return script_.ConsumeIntegralInRange<std::uint32_t>(0, 3); }
  const char* any_port() { return script_.PickValueInArray({"far:1", "far:2", "far:3"}); }

  bool connect_links(Mouth& mouth) {
    mouth = {};
    const bool connected = victim_.prepare_link(world_) && rogue_.prepare_link(world_) &&
                           victim_.connect_to(rogue_) && rogue_.connect_to(victim_);
    mouth.link = std::move(rogue_.link);
    return connected;
  }

  void lose_link() {
    const Error error{Errc::reset, "the script says so"};
    const std::uint32_t way = small();
    if (way == 0) {
      for (const auto number : world_.connected_qps(victim_.host)) {
        world_.fail_qp(victim_.host, number);
      }
    } else if (way == 1) {
      world_.fail_device(victim_.host);
    } else {
      peers().on_lost(session_, way == 2 ? protocol::Loss::link : protocol::Loss::socket, error);
    }
  }

  // As a handshake would, but for the generation, which may be stale. Most often a count follows.
  void replace_link() {
    if (!dialect_.resumes()) return;
    if (victim_dials_) {
      if (!std::exchange(redial_open_, false)) return;
      if (small() == 3 || !connect_links(main_)) {
        peers().on_lost(session_, protocol::Loss::redial, {Errc::timed_out, "no answer"});
        return;
      }
      peers().on_dialed(session_, connection(identity_));
    } else {
      identity_.generation = std::max(identity_.generation + small(), 2U) - 1;
      if (peers().make_way(identity_) != session::Way::clear || !connect_links(main_)) return;
      demand(peers().on_accepted(connection(identity_)) == session_,
             "a redial gets its own session");
    }
    if (small() == 3) return;
    std::vector<std::byte> count(wire::kResumeBytes);
    encode(count, wire::Resume{small()});
    say(main_, count);
  }

  // A connector takes only one that it has asked for. Most often a hail follows.
  void open_side_link() {
    if (!dialect_.rails) return;
    if (victim_dials_) {
      if (!side_identity_.is_side()) invite_side_dial();
      if (!side_identity_.is_side() || !connect_links(side_)) return;
      peers().on_dialed(session_, connection(side_identity_));
    } else {
      side_identity_ = {identity_.secret, identity_.generation, 1 + small()};
      if (peers().make_way(side_identity_) != session::Way::clear || !connect_links(side_)) return;
      static_cast<void>(peers().on_accepted(connection(side_identity_)));
    }
    run(1);
    if (small() < 3) say(side_, hail());
  }

  void invite_side_dial() {
    say(main_, announcement());
    run(1);
    const session::ResumableSession* const session = peer_->resumable_session();
    if (session != nullptr && session->rails() != nullptr) session->rails()->try_all();
    run(2);
  }

  std::vector<std::byte> hail() {
    std::vector<std::byte> bytes(wire::kHailBytes);
    encode(bytes, wire::Greeting{wire::name_of(side_identity_), small() / 2, any_port()});
    return bytes;
  }

  std::vector<std::byte> announcement() {
    wire::Announcement ports{any_port(), 1 + small(), {}};
    wire::PortAddress address = rogue_.engine.adapters().port_addresses().at(0);
    for (std::uint32_t count = small(); count > 0; --count) {
      address.port = any_port();
      ports.addresses.push_back(address);
    }
    std::vector<std::byte> bytes(size_of(ports));
    encode(bytes, ports);
    return bytes;
  }

  // The right shape with ids, tags and sizes that tend to meet, which gets further than noise.
  std::vector<std::byte> plausible() {
    std::vector<std::byte> bytes(wire::kGrantBytes);
    const wire::TransferId id{small()};
    const std::uint32_t size = script_.PickValueInArray(kSizes);
    const auto type = wire::Type{script_.ConsumeIntegralInRange<std::uint16_t>(1, 17)};
    if (type == wire::Type::request) {
      encode(bytes, wire::Request{static_cast<wire::Tag>(small()), id, size});
    } else if (type == wire::Type::clear || type == wire::Type::grant) {
      const wire::RemoteRange range{reinterpret_cast<std::uintptr_t>(target_.data()), size,
                                    target_key_->rkey};
      encode(bytes, wire::OneRangeGrant{id, script_.PickValueInArray(kSizes), small() == 3, range},
             dialect_);
    } else if (type == wire::Type::ports) {
      bytes = announcement();
    } else if (type == wire::Type::hail) {
      bytes = hail();
    } else if (type == wire::Type::lost) {
      encode(bytes, wire::Lost{small(), small(), wire::Lost::Cause{small()}});
    } else {
      // Its id also serves as a tag or a count, and its reason as a receipt's.
      encode(bytes, wire::Abort{id, wire::StopReason{small()}});
      wire::store(bytes, wire::header(type));
    }
    wire::stamp(bytes,
                {small() / 2, wire::Holds{static_cast<std::uint8_t>(small() == 3 ? small() : 0)}});
    return bytes;
  }

  void say(Mouth& mouth, std::vector<std::byte> message) {
    if (mouth.link == nullptr) return;
    // Mostly in order, or little would get past the first check.
    if (dialect_.resumes() && message.size() >= sizeof(wire::Header) &&
        script_.ConsumeIntegral<std::uint8_t>() != UINT8_MAX) {
      wire::store(message, wire::Le16{mouth.said++}, offsetof(wire::Header, serial));
    }
    auto& slot = speech_.at(messages_++ % speech_.size());
    demand(message.size() <= slot.size(), "a message fits its slot");
    std::ranges::copy(message, slot.begin());
    ibv_sge piece{reinterpret_cast<std::uintptr_t>(slot.data()),
                  static_cast<std::uint32_t>(message.size()), speech_key_->lkey};
    ibv_send_wr request{};
    request.sg_list = &piece;
    request.num_sge = message.empty() ? 0 : 1;
    request.opcode = IBV_WR_SEND;
    request.send_flags = IBV_SEND_SIGNALED;
    ibv_send_wr* refused = nullptr;
    ibv_post_send(&mouth.link->queue_pair().handle(), &request, &refused);
  }

  void post() {
    const std::size_t size = script_.PickValueInArray(kSizes);
    Buffer& buffer =
        buffers_.emplace_back(Buffer{std::vector(size + (2 * kGuardBytes), kGuard), {}});
    using enum protocol::Kind;
    const protocol::Kind kind = script_.PickValueInArray(
        {receive, receive, send, size <= wire::kEagerBytes ? send_unexpected : send});
    const protocol::Posting posting{
        {&buffer.guarded[kGuardBytes], size}, nullptr, static_cast<wire::Tag>(small()), kind, 0};
    buffer.operation = exchanges_ ? exchanges_->post(*peer_, posting) : peer_->post(posting);
    if (buffer.operation == nullptr) buffers_.pop_back();
  }

  void cancel(std::size_t index) {
    victim_.engine.cancel(*std::next(buffers_.begin(), static_cast<long>(index))->operation);
  }

  void run(int rounds) {
    protocol::Engine& engine = victim_.engine;
    for (int round = 0; round < rounds; ++round) {
      world_.settle();
      std::array<ibv_wc, 64> ignored;
      for (const Mouth* mouth : {&main_, &side_}) {
        if (mouth->link != nullptr) mouth->link->queue_pair().completions().poll(ignored);
      }
      engine.poll();
      engine.take_device_events();
      engine.run_timers();
      for (engine.settle(); !victim_.jobs.empty(); engine.settle()) {
        protocol::Job& job = victim_.jobs.take();
        job.run();
        engine.scheduler().on_done(job);
      }
      buffers_.remove_if(
          [&](const Buffer& buffer) { return buffer.operation->finished && check(buffer); });
    }
  }

  bool check(const Buffer& buffer) {
    const auto untouched = [](std::span<const std::byte> guard) {
      return std::ranges::count(guard, kGuard) == kGuardBytes;
    };
    const std::span whole{buffer.guarded};
    demand(untouched(whole.first(kGuardBytes)) && untouched(whole.last(kGuardBytes)),
           "guards hold");
    demand(!world_.can_touch(victim_.host, whole.data(), whole.size()),
           "a reported buffer is safe");
    victim_.engine.operations().close(*buffer.operation);
    return true;
  }

  FuzzedDataProvider& script_;
  const char* settings_;
  bool victim_dials_;
  bool redial_open_ = false;
  wire::Dialect dialect_;
  wire::Identity identity_;
  wire::Identity side_identity_;
  protocol::SessionId session_{};
  soft::Simulation world_;
  std::list<Buffer> buffers_;
  std::vector<std::byte> target_ = std::vector<std::byte>(kSizes.back());
  // The rogue's latest messages. One that is overwritten before it has left is noise like any
  // other.
  std::array<std::array<std::byte, wire::kHailBytes>, 8> speech_;
  std::size_t messages_ = 0;
  End rogue_{world_, *this, settings_};
  Mouth main_;
  Mouth side_;
  verbs::MrHandle target_key_;
  verbs::MrHandle speech_key_;
  End victim_{world_, *this, settings_,
              victim_dials_&& script_.ConsumeBool() ? kLimitForTwoRails : kLowLimit};
  std::optional<host::Exchanges> exchanges_;
  protocol::Peer* peer_ = nullptr;
};

}  // namespace
}  // namespace sluice::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  FuzzedDataProvider script{data, size};
  sluice::fuzz::Bout{script}.play();
  return 0;
}
