// What a peer that keeps no rules can and cannot do.
#include <algorithm>

#include "test/protocol/hostile_peer.hpp"
#include "test/protocol/scene.hpp"

namespace sluice::simulation {
namespace {

using wire::Type;

constexpr std::uint32_t kGranted = 40'000;
constexpr std::uint32_t kId = 7;

// A message as its 32-bit words, the first two being the type and the flow.
Message words(Type type, std::uint32_t flow = 0, std::vector<std::uint32_t> body = {}) {
  body.insert(body.begin(), {static_cast<std::uint32_t>(type), flow});
  Message message(4 * body.size());
  for (std::size_t i = 0; i < body.size(); ++i) wire::store(message, wire::Le32{body[i]}, 4 * i);
  return message;
}

Message request(std::uint32_t bytes, std::uint32_t id = kId, std::uint32_t tag = 1) {
  return words(Type::request, 0, {tag, 0, id, 0, bytes, 0});
}

Message resized(Message message, std::size_t bytes) {
  message.resize(bytes);
  return message;
}

// An operation of the victim's with the hostile peer, which the model knows nothing of.
class Bait {
 public:
  Bait(HostilePeer& with, protocol::Kind kind, Layout::Memory where = Layout::Memory::plain)
      : buffer{Layout{2 * kGranted}.in(where), with.peer().shared().heap} {
    const protocol::Posting posting{buffer.list(), nullptr, 1, kind, kUnwatchedContext};
    operation_ = with.peer().post(posting);
  }

  [[nodiscard]] std::optional<Errc> outcome() const {
    return operation_->finished ? std::optional{operation_->outcome} : std::nullopt;
  }

  Buffer buffer;

 private:
  static constexpr protocol::ContextId kUnwatchedContext = 1;
  const protocol::Operation* operation_;
};

class Hostile : public Scene {
 protected:
  struct Opening {
    HostilePeer& peer;
    Bait& bait;
    wire::RemoteRange range;
  };

  // Whatever has happened, the others are served.
  void TearDown() override {
    exchange(bystander_);
    Scene::TearDown();
  }

  HostilePeer& intruder() {
    return intruders_.emplace_back(cluster, text("profile={}", GetParam().profile), victim);
  }

  Bait& bait(HostilePeer& with, protocol::Kind kind, Layout::Memory where = {}) {
    Bait& made = baits_.emplace_back(with, kind, where);
    victim.engine().settle();
    return made;
  }

  [[nodiscard]] static Type grant_type() { return stock() ? Type::clear : Type::grant; }

  Opening get_grant(Layout::Memory where) {
    HostilePeer& peer = intruder();
    Bait& receive = bait(peer, protocol::Kind::receive, where);
    peer.send(request(kGranted));
    const Message message = peer.take(grant_type());
    const auto grant = std::get<wire::Grant>(wire::decode(message, peer.dialect()).value());
    EXPECT_EQ(grant.ranges[0].bytes, kGranted);
    return {peer, receive, grant.ranges[0]};
  }

  static void for_each_memory(const std::function<void(Layout::Memory)>& attempt) {
    attempt(Layout::Memory::plain);
    attempt(Layout::Memory::pooled);
  }

  // The victim has a send announced, whose id is 1, and a receive waiting on another tag.
  void expect_cut_off(const char* flaw, const std::vector<Message>& messages) {
    SCOPED_TRACE(flaw);
    HostilePeer& peer = intruder();
    peer.send(words(Type::credit));
    const Bait& send = bait(peer, protocol::Kind::send);
    peer.take(Type::request);
    for (const Message& message : messages) {
      EXPECT_FALSE(peer.was_cut_off());
      peer.send(message);
    }
    cluster.run_for(200ms);
    EXPECT_TRUE(peer.was_cut_off());
    EXPECT_TRUE(send.outcome() && send.outcome() != Errc::none);
  }

  // That is no outage. But Soft-RoCE tells only the writer, so there the victim has to find out.
  void expect_end_for_access_error(const HostilePeer& peer) {
    cluster.run_for(is("rxe") ? 2 * victim.options().peer_timeout : 200ms);
    EXPECT_TRUE(peer.was_cut_off());
  }

  Node& victim =
      node({.adapter = "early_completion=0", .options = "copy_limit=0,unexpected_limit=0"});

 private:
  Pair bystander_ = connect(node(), victim);
  std::deque<HostilePeer> intruders_;
  std::deque<Bait> baits_;
};
INSTANTIATE_TEST_SUITE_P(, Hostile, testing::ValuesIn(every_profile_and_dialect()), name_variant);

TEST_P(Hostile, CannotWriteOutsideTheGrantedRange) {
  for_each_memory([&](Layout::Memory where) {
    for (const auto& [offset, bytes] :
         {std::pair<std::int64_t, std::uint32_t>{-1, 1}, {kGranted, 1}, {kGranted - 1, 2}}) {
      const auto [peer, receive, range] = get_grant(where);
      const wire::RemoteRange astray{range.address + static_cast<std::uint64_t>(offset), bytes,
                                     range.key};
      EXPECT_EQ(peer.access(IBV_WR_RDMA_WRITE, astray), IBV_WC_REM_ACCESS_ERR);
      EXPECT_TRUE(receive.buffer.untouched_outside(kGranted));
      expect_end_for_access_error(peer);
    }
  });
}

TEST_P(Hostile, CannotWriteAfterTheTransfer) {
  for_each_memory([&](Layout::Memory where) {
    const auto [peer, receive, range] = get_grant(where);
    EXPECT_EQ(peer.access(IBV_WR_RDMA_WRITE, range), IBV_WC_SUCCESS);
    peer.send(words(Type::done, 0, {kId, 0}));  // It does not invalidate, whatever was asked.
    ASSERT_EQ(receive.outcome(), Errc::none);
    EXPECT_EQ(receive.buffer.list().piece(0)[kGranted - 1], HostilePeer::kFilling);

    receive.buffer.write_message(1);
    EXPECT_EQ(peer.access(IBV_WR_RDMA_WRITE, range), IBV_WC_REM_ACCESS_ERR);
    EXPECT_TRUE(receive.buffer.holds_message(1, 2 * kGranted));
  });
}

// A registration's key is good on every connection of its device. Only a window's is not.
TEST_P(Hostile, CannotUseAnotherPeersKeyWhereThereAreSoundWindows) {
  const auto [owner, receive, range] = get_grant(Layout::Memory::pooled);
  const bool sound = has_windows();
  EXPECT_EQ(intruder().access(IBV_WR_RDMA_WRITE, range),
            sound ? IBV_WC_REM_ACCESS_ERR : IBV_WC_SUCCESS);
  EXPECT_EQ(receive.buffer.untouched_outside(0), sound);
  EXPECT_EQ(owner.access(IBV_WR_RDMA_WRITE, range), IBV_WC_SUCCESS);
}

TEST_P(Hostile, CanReadNothing) {
  for_each_memory([&](Layout::Memory where) {
    const auto [peer, receive, range] = get_grant(where);
    const auto status = peer.access(IBV_WR_RDMA_READ, range);
    EXPECT_TRUE(status == IBV_WC_REM_ACCESS_ERR || status == IBV_WC_REM_INV_REQ_ERR);
  });
}

TEST_P(Hostile, SeesNoAddressAsAnIdAndNoLeftOverByte) {
  HostilePeer& peer = intruder();
  peer.send(words(Type::credit));
  bait(peer, protocol::Kind::send);
  Message heard = peer.take(Type::request);
  wire::stamp(heard, {});
  EXPECT_EQ(heard, request(2 * kGranted, 1));
}

TEST_P(Hostile, IsCutOffForAMessageOfTheWrongLength) {
  expect_cut_off("nothing", {{}});
  expect_cut_off("half a header", {resized(words(Type::credit), 7)});
  expect_cut_off("more than a buffer", {resized(words(Type::eager), wire::kMessageBytes + 1)});
  for (const Type type : {Type::eager, Type::unexpected, Type::done}) {
    expect_cut_off("one byte short", {resized(words(type), 15)});
  }
  for (const Type type : {Type::reject, Type::abort}) {
    expect_cut_off("a short stop", {resized(words(type, 0, {1}), wire::kStopBytes - 1)});
  }
  expect_cut_off("a short request", {resized(request(kGranted), wire::kRequestBytes - 1)});
  expect_cut_off("a request for nothing", {request(0)});
  expect_cut_off("a request for 2 GiB", {request(1U << 31U)});
}

TEST_P(Hostile, IsCutOffForATypeThatItsDialectLacks) {
  expect_cut_off("type 0", {resized(words(Type{0}), 48)});
  expect_cut_off("type 18", {resized(words(Type{18}), 48)});
  for (const Type type : {Type::ports, Type::hail, Type::lost}) {
    expect_cut_off("rails that were not agreed on", {resized(words(type), wire::kHailBytes)});
  }
  expect_cut_off("the other grant",
                 {words(stock() ? Type::grant : Type::clear, 0, {1, 0, 0, 0, 1, 0, 8, 0, 8, 1})});
  if (resumes()) return;
  Message numbered = words(Type::credit);
  wire::stamp(numbered, {.serial = 1});
  expect_cut_off("type 65542", {numbered});
  for (const Type type : {Type::receipt, Type::resume, Type::credit_request}) {
    expect_cut_off("a message of version 2", {words(type, 0, {1, 0, 1, 0})});
  }
  if (!stock()) return;
  for (const Type type : {Type::reject, Type::abort, Type::pack}) {
    expect_cut_off("a native message", {words(type, 0, {1, 0, 1, 0})});
  }
}

TEST_P(Hostile, IsCutOffForABadGrant) {
  const auto grant = [](std::uint32_t id, std::uint32_t offset, std::uint32_t count,
                        std::uint32_t bytes) {
    return words(grant_type(), 0, {id, 0, offset, 0, count, 0, 4096, 0, bytes, 1});
  };
  expect_cut_off("no range", {resized(grant(1, 0, 0, 8), 32)});
  expect_cut_off("more ranges than bytes", {grant(1, 0, 2, 8)});
  expect_cut_off("a count that wraps", {grant(1, 0, (1U << 28U) + 1, 8)});
  expect_cut_off("an id never announced", {grant(2, 0, 1, 8)});
  expect_cut_off("memory that it does not have", {grant(1, 0, 1, 2 * kGranted)});
  if (stock()) return;
  expect_cut_off("a wrong offset", {grant(1, resumes() ? (2 * kGranted) - 7 : 8, 1, 8)});
  expect_cut_off("an offset past the end", {grant(1, (2 * kGranted) + 1, 1, 8)});
  expect_cut_off("nothing", {grant(1, 0, 1, 0)});
  expect_cut_off("more than the message", {grant(1, 0, 1, (2 * kGranted) + 1)});
}

TEST_P(Hostile, IsCutOffForABadId) {
  expect_cut_off("one id twice", {request(kGranted), request(kGranted, kId, 2)});
  if (stock()) return;
  expect_cut_off("done, never announced", {words(Type::done, 0, {kId, 0})});
  expect_cut_off("done, never granted", {request(kGranted), words(Type::done, 0, {kId, 0})});
  expect_cut_off("a rejection of nothing", {words(Type::reject, 0, {2, 0, 1, 0})});
}

TEST_P(Hostile, IsCutOffForABadPack) {
  const auto eager = static_cast<std::uint32_t>(Type::eager);
  const auto pack = [](std::vector<std::uint32_t> body) {
    return words(Type::pack, 0, std::move(body));
  };
  expect_cut_off("a record of nothing", {pack({eager, 0, 1, 0})});
  expect_cut_off("a record past the end", {pack({eager, 17, 1, 0})});
  expect_cut_off("a pack in a pack", {pack({static_cast<std::uint32_t>(Type::pack), 8})});
  std::vector<std::uint32_t> too_many;
  for (std::size_t i = 0; i <= wire::kPackRecords; ++i) {
    too_many.insert(too_many.end(), {eager, 16, 1, 0});
  }
  expect_cut_off("too many records", {pack(too_many)});
}

TEST_P(Hostile, IsCutOffForCreditsThatItNeverHad) {
  expect_cut_off("one too many", {words(Type::credit, 2)});
  expect_cut_off("very many", {words(Type::credit, 0xffffff)});
}

TEST_P(Hostile, CannotFloodPastItsBudget) {
  victim.takes_unexpected = false;
  HostilePeer& peer = intruder();
  const Message large = resized(words(Type::unexpected), wire::kMessageBytes);
  for (int sent = 0; sent < 100 && !peer.was_cut_off(); ++sent) peer.send(large);
  cluster.run_for(200ms);
  EXPECT_TRUE(peer.was_cut_off());
  EXPECT_LT(victim.count(Counter::backlog_bytes), kMiB);
}

class HostileResume : public Hostile {
 protected:
  static Message count(std::uint32_t received) { return words(Type::resume, 0, {received, 0}); }

  // Returns the victim's count.
  static std::uint64_t resume(HostilePeer& peer, std::uint32_t received) {
    peer.redial();
    peer.send(count(received));
    const Message answer = peer.take(Type::resume);
    return std::get<wire::Resume>(wire::decode(answer, peer.dialect()).value()).received;
  }

  // The victim has announced a send, whose id is 1. That is the one message that it has counted.
  void expect_protocol_error(const char* flaw, const std::function<void(HostilePeer&)>& breach) {
    SCOPED_TRACE(flaw);
    HostilePeer& peer = intruder();
    peer.send(words(Type::credit));
    const Bait& send = bait(peer, protocol::Kind::send);
    peer.take(Type::request);
    breach(peer);
    cluster.run_for(200ms);
    EXPECT_TRUE(peer.was_cut_off());
    EXPECT_EQ(send.outcome(), Errc::protocol);
    EXPECT_EQ(victim.engine().peers().make_way({peer.identity().secret, 99}),
              session::Way::unknown);
  }

  void expect_undisturbed(HostilePeer& peer) {
    const Bait& receive = bait(peer, protocol::Kind::receive);
    EXPECT_EQ(peer.send(words(Type::eager, 0, {1, 0})), IBV_WC_SUCCESS);
    EXPECT_EQ(receive.outcome(), Errc::none);
  }
};
INSTANTIATE_TEST_SUITE_P(, HostileResume,
                         testing::Values(Variant{"mlx5", kVersion2}, Variant{"tavor", kVersion2},
                                         Variant{"cxgb4", kVersion2}, Variant{"rxe", kVersion2}),
                         name_variant);

TEST_P(HostileResume, GetsAgainExactlyWhatItSaysThatItLacks) {
  for (const std::uint32_t received : {0U, 1U}) {
    HostilePeer& peer = intruder();
    peer.send(words(Type::eager, 0, {5, 0}));
    peer.send(words(Type::credit));
    bait(peer, protocol::Kind::send);
    peer.take(Type::request);
    EXPECT_EQ(resume(peer, received), 1U);
    bait(peer, protocol::Kind::send);
    Message next = peer.take(Type::request);
    wire::stamp(next, {});
    EXPECT_EQ(next, request(2 * kGranted, received + 1));
  }
}

TEST_P(HostileResume, ALateWriteFromTheOldQueuePairLandsNowhere) {
  for_each_memory([&](Layout::Memory where) {
    const auto [peer, receive, old_range] = get_grant(where);
    resume(peer, 0);
    const Message message = peer.take(Type::grant);
    const auto range =
        std::get<wire::Grant>(wire::decode(message, peer.dialect()).value()).ranges[0];

    peer.swap_queue_pairs();
    for (const wire::RemoteRange& late : {old_range, range}) peer.access(IBV_WR_RDMA_WRITE, late);
    cluster.run_for(1s);
    EXPECT_TRUE(receive.buffer.untouched_outside(0));

    peer.swap_queue_pairs();
    EXPECT_EQ(peer.access(IBV_WR_RDMA_WRITE, range), IBV_WC_SUCCESS);
    peer.send(words(Type::done, 0, {kId, 0}));
    EXPECT_EQ(receive.outcome(), Errc::none);
  });
}

TEST_P(HostileResume, AnOldGrantIsVoidOnTheNewQueuePairAndUsingItEndsTheSession) {
  for_each_memory([&](Layout::Memory where) {
    const auto [peer, receive, old_range] = get_grant(where);
    resume(peer, 0);
    EXPECT_EQ(peer.access(IBV_WR_RDMA_WRITE, old_range), IBV_WC_REM_ACCESS_ERR);
    expect_end_for_access_error(peer);
    EXPECT_TRUE(receive.buffer.untouched_outside(0));
  });
}

TEST_P(HostileResume, AWrongSecretNeitherResumesNorDisturbs) {
  HostilePeer& owner = intruder();
  HostilePeer& stranger = intruder();
  for (std::size_t place = 0; place < wire::Secret{}.size(); ++place) {
    wire::Identity guess{owner.identity().secret, 1000};
    guess.secret.at(place) ^= 1U;
    EXPECT_EQ(victim.engine().peers().make_way(guess), session::Way::unknown);
    EXPECT_FALSE(stranger.dial(guess));
  }
  expect_undisturbed(owner);
  EXPECT_EQ(victim.count(Counter::lost_links), 0U);
  EXPECT_EQ(resume(owner, 0), 1U);
}

TEST_P(HostileResume, AStaleGenerationNeitherResumesNorDisturbs) {
  HostilePeer& owner = intruder();
  HostilePeer& straggler = intruder();
  resume(owner, 0);
  resume(owner, 0);
  for (const std::uint32_t generation : {1U, 2U}) {
    const wire::Identity stale{owner.identity().secret, generation};
    EXPECT_FALSE(victim.engine().peers().make_way(stale));
    EXPECT_FALSE(straggler.dial(stale));
  }
  expect_undisturbed(owner);
  EXPECT_EQ(victim.count(Counter::lost_links), 2U);
}

TEST_P(HostileResume, ARedialThatWasOvertakenCannotHaveAPausedSession) {
  HostilePeer& owner = intruder();
  const wire::Identity earlier{owner.identity().secret, 1};
  const wire::Identity later{owner.identity().secret, 2};
  for (const wire::Identity& each : {earlier, later}) {
    EXPECT_TRUE(victim.engine().peers().make_way(each));
  }
  cluster.run_for(200ms);
  EXPECT_FALSE(owner.dial(earlier));
  ASSERT_TRUE(owner.dial(later));
  owner.send(count(0));
  expect_undisturbed(owner);
}

TEST_P(HostileResume, ASecondSessionCannotBeginWithTheSameSecret) {
  HostilePeer& owner = intruder();
  EXPECT_FALSE(intruder().dial(owner.identity()));
  expect_undisturbed(owner);
  EXPECT_EQ(victim.count(Counter::lost_links), 0U);
  EXPECT_EQ(resume(owner, 0), 1U) << "the secret still names the first";
}

TEST_P(HostileResume, IsCutOffForAnImpossibleCount) {
  expect_protocol_error("more than was sent", [](HostilePeer& peer) {
    peer.redial();
    peer.send(count(2));
  });
  expect_protocol_error("less than it has credited", [](HostilePeer& peer) {
    peer.send(words(Type::credit, 1));
    peer.redial();
    peer.send(count(0));
  });
  expect_protocol_error("less than it said before", [](HostilePeer& peer) {
    resume(peer, 1);
    peer.redial();
    peer.send(count(0));
  });
}

TEST_P(HostileResume, IsCutOffForAResumeOutOfTurn) {
  expect_protocol_error("on the first link", [](HostilePeer& peer) { peer.send(count(1)); });
  expect_protocol_error("twice", [](HostilePeer& peer) {
    resume(peer, 1);
    peer.send(count(1));
  });
  expect_protocol_error("cut short", [](HostilePeer& peer) {
    peer.redial();
    peer.send(resized(count(1), wire::kResumeBytes - 1));
  });
}

TEST_P(HostileResume, IsCutOffForABadReceipt) {
  const auto receipt = [](std::uint32_t id) { return words(Type::receipt, 0, {id, 0, 0, 0}); };
  expect_protocol_error("before any grant", [&](HostilePeer& peer) { peer.send(receipt(1)); });
  expect_protocol_error("never announced", [&](HostilePeer& peer) { peer.send(receipt(2)); });
  expect_protocol_error("early, after a resume", [&](HostilePeer& peer) {
    resume(peer, 1);
    peer.send(receipt(1));
  });
  expect_protocol_error("cut short", [&](HostilePeer& peer) {
    peer.send(resized(receipt(1), wire::kStopBytes - 1));
  });
}

TEST_P(HostileResume, IsCutOffForAGrantBeyondTheTransfersEnd) {
  for (const std::uint32_t offset : {2 * kGranted, UINT32_MAX}) {
    expect_protocol_error("a wrong offset", [&](HostilePeer& peer) {
      resume(peer, 1);
      peer.send(words(Type::grant, 0, {1, 0, offset, 0, 1, 0, 4096, 0, 8, 1}));
    });
  }
}

}  // namespace
}  // namespace sluice::simulation
