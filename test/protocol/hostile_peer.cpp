#include "test/protocol/hostile_peer.hpp"

#include <algorithm>

#include "connect/terms.hpp"
#include "test/simulation/violation.hpp"
#include "test/support/links.hpp"

namespace sluice::simulation {
namespace {

void insist(const Status& status) {
  if (!status) violate("start", "{}", status.error().message);
}

}  // namespace

HostilePeer::HostilePeer(Cluster& cluster, const std::string& adapter, Node& victim,
                         const std::optional<wire::Offer>& offer)
    : cluster_{cluster},
      victim_{victim},
      log_{cluster.world(), LogLevel::off, {}},
      memory_(kOutgoingBytes + (kReceives * wire::kMessageBytes)) {
  cluster.fabric().add_host(adapter + ",early_completion=0");  // It must see what was refused.
  device_ = verbs::Device::open(verbs::Device::names().value().front(), log_).value();
  region_ = device_->own<verbs::MrHandle>(ibv_reg_mr(device_->protection_domain(), memory_.data(),
                                                     memory_.size(), int{IBV_ACCESS_LOCAL_WRITE}));
  if (offer) {
    offer_ = *offer;
  } else {
    offer_.features = wire::kReadsPacks | wire::kInvalidates;
    offer_.identity = wire::Identity{};
    for (std::uint8_t& byte : offer_.identity->secret) {
      byte = static_cast<std::uint8_t>(cluster.world().random.next());
    }
  }

  protocol::PeerTable& peers = victim.engine().peers();
  peers.set_connector(nullptr);  // The node could not pass on a request for a redial.
  insist(dial(identity()));
  peer_ = &*std::prev(peers.end());
  peer_->retain();  // So that a test can still ask after it.
  victim.may_meet_unready_receiver = true;
}

Status HostilePeer::dial(const wire::Identity& identity) {
  const Options& options = victim_.options();
  const verbs::Port port = verbs::query_ports(*device_, {}).value().front();
  heard_.clear();
  swap_queue_pairs();
  queue_pair_.reset();
  sent_ = 0;
  completions_ =
      device_->own<verbs::CqHandle>(ibv_create_cq(device_->context(), 128, nullptr, nullptr, 0));
  queue_pair_ = std::move(
      verbs::create_queue_pair(*device_, {completions_.get(), nullptr, kReceives, {4, 1, 0}})
          .value()
          .handle);
  insist(
      verbs::apply(*queue_pair_, verbs::with_policy(verbs::to_init(1, 0), options.peer_timeout)));
  post_receives();

  // The stock path serves every dialect.
  const adapter::AdapterPort where = victim_.open_port().value();
  auto link = std::move(test::prepare_link(victim_.engine(), where).value());
  const auto connect_to = [&](ibv_qp& from, const verbs::Port& near, const wire::Hello& far) {
    insist(connect::connect_queue_pair(from, connect::stock_path(near, options, far).value(),
                                       options.peer_timeout));
  };
  connect_to(*queue_pair_, port, connect::make_hello(*link, where.port, options));
  connect_to(link->queue_pair().handle(), where.port,
             {port.lid, port.gid_at(0).value().gid, queue_pair_->qp_num});
  wire::Offer answer = connect::make_offer(*link, victim_.engine());
  answer.version = victim_.wire_version();
  if (!options.stock_dialect) dialect_ = wire::agree(answer, offer_);

  return victim_.engine()
      .peers()
      .on_accepted({std::move(link), dialect_, link::PortFacts::of(where.port), {}, identity})
      .map([](protocol::SessionId /*session*/) {});
}

void HostilePeer::redial() {
  ++offer_.identity.value().generation;
  const auto clear = [&] {
    return victim_.engine().peers().make_way(identity()) == session::Way::clear;
  };
  if (!cluster_.run_until(clear, std::chrono::seconds{1})) violate("no progress", "no way is made");
  insist(dial(identity()));
}

void HostilePeer::swap_queue_pairs() {
  std::swap(sent_, spare_sent_);
  completions_.swap(spare_completions_);
  queue_pair_.swap(spare_queue_pair_);
}

void HostilePeer::post_receives() {
  for (std::size_t place = 0; place < kReceives; ++place) {
    const std::size_t offset = kOutgoingBytes + (place * wire::kMessageBytes);
    ibv_sge piece{reinterpret_cast<std::uintptr_t>(&memory_[offset]), wire::kMessageBytes,
                  region_->lkey};
    ibv_recv_wr request{offset, nullptr, &piece, 1};
    ibv_recv_wr* refused = nullptr;
    if (ibv_post_recv(queue_pair_.get(), &request, &refused) != 0) violate("start", "no receive");
  }
}

std::optional<ibv_wc_status> HostilePeer::send(const Message& message) {
  std::ranges::copy(message, memory_.begin());
  if (dialect_.resumes()) wire::store(memory_, wire::Le16{sent_++}, offsetof(wire::Header, serial));
  ibv_send_wr request{};
  request.opcode = IBV_WR_SEND;
  return run(request, message.size());
}

std::optional<ibv_wc_status> HostilePeer::access(ibv_wr_opcode opcode,
                                                 const wire::RemoteRange& range) {
  std::fill_n(memory_.begin(), kOutgoingBytes, kFilling);
  ibv_send_wr request{};
  request.opcode = opcode;
  request.wr.rdma = {range.address, range.key};
  return run(request, range.bytes);
}

std::optional<ibv_wc_status> HostilePeer::run(ibv_send_wr request, std::size_t bytes) {
  ibv_sge piece{reinterpret_cast<std::uintptr_t>(memory_.data()), static_cast<std::uint32_t>(bytes),
                region_->lkey};
  if (bytes == 0) piece = {};
  request.sg_list = &piece;
  request.num_sge = bytes == 0 ? 0 : 1;
  request.send_flags = IBV_SEND_SIGNALED;
  ibv_send_wr* refused = nullptr;
  if (ibv_post_send(queue_pair_.get(), &request, &refused) != 0) return std::nullopt;
  return collect();
}

std::optional<ibv_wc_status> HostilePeer::collect() {
  cluster_.settle();

  std::optional<ibv_wc_status> status;
  for (ibv_wc completion{}; ibv_poll_cq(completions_.get(), 1, &completion) == 1;) {
    if (completion.wr_id == 0) {
      status = completion.status;
    } else if (completion.status == IBV_WC_SUCCESS) {
      const auto message = std::span{memory_}.subspan(completion.wr_id, completion.byte_len);
      heard_.emplace_back(message.begin(), message.end());
    }
  }
  return status;
}

wire::RemoteRange HostilePeer::open_memory(std::size_t bytes) {
  opened_region_.reset();
  opened_.assign(bytes, '\0');
  opened_region_ =
      device_->own<verbs::MrHandle>(ibv_reg_mr(device_->protection_domain(), opened_.data(), bytes,
                                               IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
  return {reinterpret_cast<std::uintptr_t>(opened_.data()), static_cast<std::uint32_t>(bytes),
          opened_region_->rkey};
}

Message HostilePeer::take(wire::Type type) {
  collect();
  const auto found = std::ranges::find(heard_, type, wire::type_of);
  if (found == heard_.end()) violate("no progress", "no message of that type has come");
  Message message = std::move(*found);
  heard_.erase(found);
  return message;
}

}  // namespace sluice::simulation
