#include "connect/cm_handshake.hpp"

#include <cerrno>
#include <utility>

#include "connect/cm_keys.hpp"
#include "connect/terms.hpp"

namespace sluice::connect {
namespace {

constexpr int kResolveTimeoutMs = 2000;
constexpr const char* kNoRoute = "no RDMA device has a route to that address";

void check(int returned, const char* attempt) {
  if (returned != 0) give_up(system_failure(errno, attempt));
}

bool nobody_listens(const CmEvent& rejection) {
  constexpr int kInvalidService = 8;
  return !wire::begins_offer(rejection.private_data) &&
         (rejection.status == kInvalidService || rejection.status == -ECONNREFUSED);
}

void check_session_lives(const CmEvent& rejection) {
  if (nobody_listens(rejection)) throw NobodyListens{};
  const auto theirs = wire::decode_offer(rejection.private_data);
  if (theirs && (theirs->features & wire::kSessionUnknown) != 0) {
    throw SessionGone{"it does not know the session"};
  }
}

Failure explain(const CmEvent& event) {
  switch (event.type) {
    case RDMA_CM_EVENT_DISCONNECTED:
      return failure(Errc::reset, "the peer disconnected");
    case RDMA_CM_EVENT_REJECTED:
      if (wire::begins_offer(event.private_data)) {
        const auto theirs = wire::decode_offer(event.private_data);
        if (!theirs) return forward_failure(theirs);
      }
      return failure(Errc::refused, "{} (status {})",
                     nobody_listens(event) ? "connection refused: nobody listens on that port"
                                           : "the peer refused the connection",
                     event.status);
    case RDMA_CM_EVENT_ADDR_ERROR:
      return failure(Errc::unreachable, "{} (status {})", kNoRoute, event.status);
    case RDMA_CM_EVENT_UNREACHABLE:
      return failure(event.status == -ETIMEDOUT ? Errc::timed_out : Errc::unreachable,
                     "the peer's port does not answer (status {})", event.status);
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
      return failure(Errc::network_down, "the device was removed");
    case RDMA_CM_EVENT_ADDR_CHANGE:
      return failure(Errc::reset, "the address has moved to another port");
    default:
      return failure(Errc::unreachable, "{} (status {})", rdma_event_str(event.type), event.status);
  }
}

// The steps that both roles take.
class CmSteps {
 public:
  CmSteps(Call& call, std::shared_ptr<CmId> id, link::Role role)
      : call_{call}, id_{std::move(id)}, role_{role} {}

  // Up to the acceptor's reply. Nothing if that is a challenge, which uses up the identifier.
  Task<std::optional<CmEvent>> ask(SocketAddress remote, ConnectorKeys& keys) {
    if (auto traffic_class = call_.options().traffic_class) {
      check(rdma_set_option(id_->handle(), RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &*traffic_class, 1),
            "cannot set traffic_class");
    }
    call_.set_step("finding a route");
    co_await resolve(remote);
    co_await resolve_route();
    co_await prepare_link();
    private_data_ = keys.request_with(ours_);
    const CmEvent reply = co_await request();
    if (reply.type == RDMA_CM_EVENT_REJECTED) {
      if (call_.identity().redials()) check_session_lives(reply);
      if (keys.is_challenge(*id_, reply)) co_return std::nullopt;
    }
    if (reply.type != RDMA_CM_EVENT_ESTABLISHED && reply.type != RDMA_CM_EVENT_CONNECT_RESPONSE) {
      give_up(explain(reply));
    }
    link_ = id_->take_link();
    co_return reply;
  }

  Task<> finish_connecting(CmEvent reply, ConnectorKeys& keys) {
    read_offer(reply);
    agree(reply);
    keys.check_reply(reply, theirs_);
    // On iWARP the manager has connected the queue pair itself.
    if (reply.type != RDMA_CM_EVENT_ESTABLISHED) {
      co_await connect_queue_pair();
      co_await await_port();
      check(rdma_establish(id_->handle()), "rdma_establish");
    }
    id_->mark_connected();
    establish();
  }

  // False if it has only challenged the caller. A message can come before the word that the
  // connection is established, so the engine gets the link before the peer gets its answer.
  Task<bool> answer(OpenChallenges& challenges) {
    const CmEvent request = co_await id_->next_event();
    AcceptorKeys keys{call_, challenges};
    rdma_conn_param accepted{};
    try {
      theirs_ = keys.check_response(request);
      read_offer(request);
      co_await await_port();
      if (const auto challenge = keys.challenge(*id_, request, theirs_)) {
        reject(*challenge);
        co_return false;
      }
      co_await admit();
      co_await prepare_link();
      agree(request);
      co_await connect_queue_pair();
      co_await await_port();
      if (id_->unread_events() > 0) give_up(failure(Errc::reset, "it gave up"));
      private_data_ = keys.answer_with(ours_);
      accepted = parameters(!dialect_.is_stock());
      establish();
    } catch (const CallError&) {
      reject(keys.answer_with(ours_));
      throw;
    }
    check(rdma_accept(id_->handle(), &accepted), "rdma_accept");
    id_->mark_connected();
    co_return true;
  }

  // The identifier outlives the link, since its end still shows a death. But an acceptor that lives
  // ends it to ask for a redial, which arrives as a rejection if that end was not yet established.
  // And on iWARP it ends with the queue pair.
  Task<> watch() {
    for (;;) {
      const CmEvent event = co_await id_->next_event();
      if (changes_nothing(event)) continue;
      const bool closed = role_ == link::Role::acceptor &&
                          (event.type == RDMA_CM_EVENT_REJECTED ||
                           (event.type == RDMA_CM_EVENT_DISCONNECTED && !port_.iwarp));
      call_.report(closed ? protocol::Loss::socket : protocol::Loss::link, explain(event).value());
      if (event.type != RDMA_CM_EVENT_ADDR_CHANGE) co_return;
    }
  }

 private:
  // In short tries: if the ARP reply is very quick, the kernel sees it only when the time is up.
  Task<> resolve(SocketAddress remote) {
    constexpr int kTries = 8;
    std::optional<SocketAddress> source;
    if (const auto& route = call_.route(); route && route->from.ip)
      source.emplace(IpEndpoint{route->from.ip->base(), 0});
    for (int tries = 1;; ++tries) {
      check(rdma_resolve_addr(id_->handle(), source ? source->raw() : nullptr, remote.raw(),
                              kResolveTimeoutMs / kTries),
            kNoRoute);
      const CmEvent event = co_await id_->next_event();
      if (event.type == RDMA_CM_EVENT_ADDR_RESOLVED) co_return;
      if (event.status != -ETIMEDOUT || tries == kTries) give_up(explain(event));
    }
  }

  // On InfiniBand this asks ibacm, where that runs, or else a subnet manager that may be busy.
  Task<> resolve_route() {
    const auto ask = [id = id_]() -> Status {
      if (rdma_resolve_route(id->handle(), kResolveTimeoutMs) == 0) return {};
      return system_failure(errno, kNoRoute);
    };
    for (;;) {
      Task<Status> asked = call_.on_worker(ask);
      must(co_await asked);
      const CmEvent event = co_await id_->next_event();
      if (event.type == RDMA_CM_EVENT_ROUTE_RESOLVED) co_return;
      if (event.status != -ETIMEDOUT) give_up(explain(event));
      co_await call_.pause();
    }
  }

  // On a worker, since Soft-iWARP makes its TCP connection within the call.
  Task<CmEvent> request() {
    call_.set_step("waiting for the peer to accept");
    if (port_.layer == wire::LinkLayer::ethernet && !port_.iwarp) call_.hurry();
    const auto connect = [id = id_, offer = private_data_,
                          asked = parameters(!call_.options().stock_dialect)] {
      rdma_conn_param with_own_offer = asked;
      if (asked.private_data != nullptr) with_own_offer.private_data = offer.data();
      return id->connect(with_own_offer);
    };
    id_->hold_until_answered(std::move(link_));
    Task<Status> asked = call_.on_worker(connect);
    must(co_await asked);
    co_return co_await id_->next_event();
  }

  // Before each answer. The peer's word can come just before the port goes down, or before the
  // port's state has caught up with its carrier, and a rejection would be final.
  Task<> await_port() {
    call_.set_step("waiting for its port to come up");
    CmId::WayOut way = way_out();
    for (; way != CmId::WayOut::open && id_->unread_events() == 0; way = way_out()) {
      co_await call_.pause();
    }
    if (way == CmId::WayOut::harmful)
      give_up(failure(Errc::network_down, "its port has no carrier"));
  }

  [[nodiscard]] CmId::WayOut way_out() const {
    const auto outside = call_.unlocked();
    return id_->way_out();
  }

  [[nodiscard]] std::shared_ptr<adapter::Adapter> own_adapter() const {
    return must(call_.engine().adapters().named(ibv_get_device_name(id_->handle()->verbs->device)));
  }

  [[nodiscard]] Result<verbs::Port> read_port() const {
    const std::shared_ptr<adapter::Adapter> adapter = own_adapter();
    const auto outside = call_.unlocked();
    return verbs::query_port(adapter->device(), id_->handle()->port_num);
  }

  Task<> prepare_link() {
    call_.set_step("preparing a queue pair");
    port_ = must(read_port());
    if (!port_.active()) give_up(failure(Errc::network_down, "the port {} is down", port_.name));
    call_.refresh_ports();
    while (!link_) {
      auto created = call_.create_link(own_adapter());
      link_ = id_->unless_claimed(co_await created);
    }
    if (role_ == link::Role::connector && !port_.iwarp) id_->claim(link_->queue_pair().number());
    auto initialised = call_.initialise(std::move(link_), transition_to(IBV_QPS_INIT));
    link_ = co_await initialised;
    reads_ = port_.iwarp;
    ours_ = make_offer(*link_, call_.engine());
    if (role_ == link::Role::connector) ours_.identity = call_.identity();
  }

  void read_offer(const CmEvent& event) {
    call_.set_step("agreeing on terms");
    if (!call_.options().stock_dialect && wire::begins_offer(event.private_data)) {
      theirs_ = must(wire::decode_offer(event.private_data));
    }
  }

  // A redial has its place among the peers already.
  Task<> admit() {
    const wire::Offer theirs = theirs_.value_or(wire::Offer{});
    const bool found = co_await call_.find_session(theirs);
    if (!call_.identity().redials()) {
      call_.admit();
      co_await call_.await_turn();
    }
    if (found) co_return;
    ours_.features |= wire::kSessionUnknown;
    give_up(failure(Errc::refused, "there is no such session"));
  }

  void agree(const CmEvent& event) {
    if (theirs_) dialect_ = wire::agree(ours_, *theirs_);
    call_.expect(dialect_);
    // MPA v1 reports the most reads whatever the peer chose, so a native peer must also say so.
    reads_ = reads_ && event.allows_reads;
    dialect_.peer_answers_reads = reads_ && (dialect_.is_stock() || dialect_.peer_answers_reads);
  }

  rdma_conn_param parameters(bool with_offer) {
    constexpr std::uint8_t kMostRetries = 7;
    rdma_conn_param parameters{};
    // Soft-RoCE takes 7 to mean "for ever", and a stock acceptor is given this count.
    parameters.retry_count = kMostRetries - 1;
    parameters.rnr_retry_count = kMostRetries;
    parameters.initiator_depth = parameters.responder_resources = reads_ ? 1 : 0;
    parameters.srq = link_->queue_pair().shares_receives() ? 1 : 0;
    parameters.qp_num = link_->queue_pair().number();
    if (with_offer) {
      parameters.private_data = private_data_.data();
      parameters.private_data_len = static_cast<std::uint8_t>(private_data_.size());
    }
    return parameters;
  }

  // Always with an offer: on iWARP nothing else tells it from a port where nobody listens.
  void reject(wire::Bytes offer) {
    if (id_->must_keep_silent()) return;
    rdma_reject(id_->handle(), offer.data(), static_cast<std::uint8_t>(offer.size()));
  }

  Task<> connect_queue_pair() {
    std::vector<verbs::Transition> steps;
    for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
      steps.push_back(transition_to(state));
    }
    auto connect = [steps](ibv_qp& queue_pair) {
      Status status;
      for (const verbs::Transition& step : steps) {
        if (status && step.mask != 0) status = verbs::apply(queue_pair, step);
      }
      return status;
    };
    auto connected = call_.connect_link(std::move(link_), connect);
    link_ = co_await connected;
  }

  void establish() {
    call_.establish(std::move(link_), dialect_, port_, session::Addressing::by_ip);
  }

  // Since Linux 6.0 a connector is told "unreachable" whenever ARP fails for its peer, as it does
  // in any outage. The connection stands, and letting go of it would look like this process's
  // death.
  [[nodiscard]] bool changes_nothing(const CmEvent& event) const {
    return event.type == RDMA_CM_EVENT_ESTABLISHED ||
           (event.type == RDMA_CM_EVENT_UNREACHABLE && role_ == link::Role::connector);
  }

  verbs::Transition transition_to(ibv_qp_state state) {
    verbs::Transition transition;
    transition.attributes.qp_state = state;
    check(rdma_init_qp_attr(id_->handle(), &transition.attributes, &transition.mask),
          "rdma_init_qp_attr");
    transition.attributes.qp_state = state;
    if (const auto level = call_.options().service_level) transition.attributes.ah_attr.sl = *level;
    return verbs::with_policy(transition, retry_time(call_.options(), dialect_));
  }

  Call& call_;
  std::shared_ptr<CmId> id_;  // With the jobs that use it.
  link::Role role_;
  std::unique_ptr<link::Link> link_;
  verbs::Port port_;
  bool reads_ = false;  // On iWARP only a read proves that the peer is there.
  wire::Offer ours_;
  std::optional<wire::Offer> theirs_;
  std::vector<std::byte> private_data_;
  wire::Dialect dialect_;
};

}  // namespace

Task<> connect_through_cm(Call& call, CmChannel& channel, SocketAddress remote) {
  ConnectorKeys keys{call};
  std::optional<CmSteps> shake;
  std::optional<CmEvent> reply;
  while (!reply) {  // Twice at most.
    shake.emplace(call, must(channel.create_id()), link::Role::connector);
    reply = co_await shake->ask(remote, keys);
  }
  co_await shake->finish_connecting(*reply, keys);
  co_await shake->watch();
}

Task<> accept_through_cm(Call& call, std::shared_ptr<CmId> id, OpenChallenges& challenges) {
  CmSteps shake{call, id, link::Role::acceptor};
  const bool accepted = co_await shake.answer(challenges);
  if (accepted) co_await shake.watch();
}

}  // namespace sluice::connect
