#pragma once

#include <array>
#include <deque>
#include <optional>
#include <vector>

#include "test/simulation/cluster.hpp"

namespace sluice::simulation {

using Message = std::vector<std::byte>;

// A peer on plain verbs, on a host of its own, that says and does whatever a test tells it to.
class HostilePeer : Immovable {
 public:
  // Connects to `victim`, whose program is told of it at once. Unless it is given an offer, it
  // speaks whatever the victim does.
  HostilePeer(Cluster& cluster, const std::string& adapter, Node& victim,
              const std::optional<wire::Offer>& offer = {});

  // Sets its queue pair aside, and offers the victim a new one as that session's.
  Status dial(const wire::Identity& identity);
  // The same by the rules, up to where it would state its count.
  void redial();
  // Goes on with the queue pair that it has set aside.
  void swap_queue_pairs();
  [[nodiscard]] wire::Identity identity() const {
    return offer_.identity.value_or(wire::Identity{});
  }

  [[nodiscard]] const wire::Dialect& dialect() const { return dialect_; }
  // The victim's side.
  [[nodiscard]] protocol::Peer& peer() const { return *peer_; }
  [[nodiscard]] bool was_cut_off() const { return peer_->state() == protocol::Peer::State::apart; }

  // Each lets the cluster come to rest, and returns the status of the completion, if one came.
  std::optional<ibv_wc_status> send(const Message& message);
  std::optional<ibv_wc_status> access(ibv_wr_opcode opcode, const wire::RemoteRange& range);
  // The oldest message of that type that it has not taken yet. Throws if there is none.
  Message take(wire::Type type);
  [[nodiscard]] const std::deque<Message>& untaken() const { return heard_; }

  // Lets the victim write there.
  wire::RemoteRange open_memory(std::size_t bytes);
  [[nodiscard]] const std::string& opened_memory() const { return opened_; }

  static constexpr std::byte kFilling{0xee};

 private:
  static constexpr std::size_t kReceives = 32;
  static constexpr std::size_t kOutgoingBytes = 128 * kKiB;

  void post_receives();
  // Takes in what has arrived, and returns the status of its own last request.
  std::optional<ibv_wc_status> collect();
  std::optional<ibv_wc_status> run(ibv_send_wr request, std::size_t bytes);

  Cluster& cluster_;
  Node& victim_;
  Log log_;
  std::vector<std::byte> memory_;
  std::string opened_;
  std::shared_ptr<verbs::Device> device_;
  verbs::MrHandle region_;
  verbs::MrHandle opened_region_;
  verbs::CqHandle completions_;
  verbs::QpHandle queue_pair_;
  verbs::CqHandle spare_completions_;
  verbs::QpHandle spare_queue_pair_;
  std::uint16_t sent_ = 0;
  std::uint16_t spare_sent_ = 0;
  wire::Offer offer_;
  wire::Dialect dialect_;
  protocol::Peer* peer_ = nullptr;
  std::deque<Message> heard_;
};

}  // namespace sluice::simulation
