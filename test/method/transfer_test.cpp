// Every byte arrives, whatever the size, shape and order of the messages.
#include <set>
#include <thread>

#include "test/method/fixture.hpp"

namespace sluice::api_test {
namespace {

using Shapes = ApiTest;
RUN_WIRED(Shapes, kIbNative, kIbStock, kRdmaNative, kRdmaStock, kIbNativeMlx4, kIbNativeBnxt,
          kRdmaNativeIrdma);

using Transfers = ApiTest;
RUN_WIRED(Transfers, kIbNative, kIbStock, kRdmaNative, kRdmaStock);

TEST_P(Shapes, SizesAroundEachLimitArriveExactly) {
  auto [server, client] = start_pair();
  for (const std::size_t bytes : {0UL, 1UL, kEagerLimit - 1, kEagerLimit, kEagerLimit + 1}) {
    deliver(client, server, {.bytes = bytes});
    deliver(server, client, {.bytes = bytes, .memory = Memory::from_bmi});
    deliver(server, client, {.bytes = bytes, .room = bytes + (300 * kKiB)});
  }
}

TEST_P(Transfers, SixteenMebibytesAndOneByteArrive) {
  auto [server, client] = start_pair();
  deliver(client, server, {.bytes = (16 * kMiB) + 1});
}

TEST_P(Shapes, ListsOfAnyCutMeetListsOfAnyOther) {
  struct Case {
    std::size_t bytes;
    Cut cut;
  };
  auto [server, client] = start_pair();
  for (const auto [bytes, cut] : {
           Case{0, {1, 1}}, Case{70'000, {70'000}},  // One piece.
           Case{10'000, {1, 1}},                     // 10,000 pieces, sent whole.
           Case{370'000, {37, 37}},                  // 10,000 pieces, written.
           Case{3000, {0, 100}},                     //
           Case{100'000, {0, 5000}},                 //
           Case{100'000, {1, 9000}},                 //
           Case{131'136, {32 * kKiB, 16}},           //
           Case{310 * kKiB, {300 * kKiB, 16}},       // Pieces that are too large to be copied.
       }) {
    SCOPED_TRACE(testing::Message{} << bytes << " cut by " << cut.first << ", " << cut.second);
    const Message list{.bytes = bytes, .cut = cut};
    deliver(client, list, server, {.bytes = bytes});
    deliver(server, {.bytes = bytes, .memory = Memory::from_bmi}, client, list);
    deliver(client, {.bytes = bytes, .cut = {7 * kKiB, 333}, .memory = Memory::from_bmi}, server,
            {.bytes = bytes, .cut = cut, .room = bytes + 5000});
  }
}

TEST_P(Transfers, OneGibibyteArrives) {
  NEEDS_SOFT_ADAPTER();
  if (kSanitized) GTEST_SKIP() << "too large for a sanitizer";
  auto [server, client] = start_pair();
  deliver(client, server, {.bytes = 1024 * kMiB, .memory = Memory::mapped});
}

TEST_P(Transfers, TheSourceMayBeReadOnly) {
  auto [server, client] = start_pair();
  for (const std::size_t bytes : {100UL, 64 * kKiB, kMiB}) {
    for (const Cut cut : {Cut{}, Cut{4000, 400 * kKiB}}) {
      deliver(client, {.bytes = bytes, .cut = cut, .memory = Memory::read_only}, server,
              {.bytes = bytes});
    }
  }
}

// As a file system does it: eight reads into 64 pieces each, then writes from as many.
void read_and_write_flows(Process& server, Process& client) {
  const auto flows = [](bool sends_first, Message shape) {
    return [=](Node& node) mutable {
      for (const bool sends : {sends_first, !sends_first}) {
        for (shape.tag = 0; shape.tag < 8; ++shape.tag) {
          sends ? node.send(shape) : node.receive(shape);
        }
        node.finish_all();
      }
    };
  };
  together(server, flows(true, {.bytes = 256 * kKiB, .memory = Memory::from_bmi}), client,
           flows(false, {.bytes = 256 * kKiB, .cut = {4 * kKiB, 4 * kKiB}}));
}

TEST_P(Transfers, ScatteredFlowsWaitForTheWindowAndAreNeverRefused) {
  // Each message is then cut into eight writes, so some wait however the processes are timed.
  auto [server, client] = start_pair({.options = "bulk_limit=128K"});
  read_and_write_flows(server, client);
  for (Process* side : {&server, &client}) {
    EXPECT_LE(side->counter("peak_window"), 4U);
    EXPECT_EQ(side->counter("refusals"), 0U);
  }
  EXPECT_GT(server.counter("deferred_posts") + client.counter("deferred_posts"), 0U);
}

TEST_P(Transfers, AShallowerSendQueueIsMadeIfNeedBe) {
  NEEDS_SOFT_ADAPTER();
  auto [server, client] = start_pair({.options = "send_window=70", .soft = "send_queue=1"});
  read_and_write_flows(server, client);
  EXPECT_EQ(server.counter("peak_window"), 1U);
  EXPECT_EQ(server.counter("refusals"), 0U);
}

TEST_P(Shapes, RefusedPostsLoseNothing) {
  NEEDS_SOFT_ADAPTER();
  for (const char* fault : {"true_send_queue=1", "refuse_every=7"}) {
    auto [server, client] = start_pair({.soft = fault});
    read_and_write_flows(server, client);
    EXPECT_GT(server.counter("refusals"), 0U) << fault;
    dismiss(client);
    dismiss(server);
  }
}

TEST_P(Transfers, SmallAndLargeOnOneTagAreFirstInFirstOut) {
  const auto message = [](std::size_t serial) {
    constexpr std::array kSizes{100 * kKiB, 8UL, 0UL, kEagerLimit + 1, kEagerLimit, 300UL, 20UL};
    return Message{.bytes = kSizes.at(serial % kSizes.size()), .serial = serial, .room = kSizes[0]};
  };
  const auto send = [=](Node& node) {
    for (std::size_t i = 0; i < 35; ++i) node.send(message(i));
  };
  const auto receive = [=](Node& node) {
    for (std::size_t i = 0; i < 35; ++i) node.receive(message(i));
  };
  const auto finish = [](Node& node) { node.finish_all(); };
  auto [server, client] = start_pair();

  server.run(receive);
  client.run(send);
  together(server, finish, client, finish);

  client.run(send);
  deliver(client, server, kSmall);  // All have come, or been announced.
  server.run(receive);
  together(server, finish, client, finish);
}

TEST_P(Transfers, ThousandsOfSendsEachWayAreReceivedInReverse) {
  const auto send_then_receive = [count = static_cast<int>(scaled(4000, 1000))](Node& node) {
    const auto message = [](int tag) {
      return Message{.tag = tag, .bytes = tag % 16 == 0 ? 17'000UL : 200};
    };
    for (int tag = 0; tag < count; ++tag) node.send(message(tag));
    for (int tag = count - 1; tag >= 0; --tag) {
      ASSERT_EQ(node.finish(node.receive(message(tag))), 0);
    }
    node.finish_all();
  };
  auto [server, client] = start_pair();
  together(server, send_then_receive, client, send_then_receive);
}

TEST_P(Transfers, MessagesThatAreNeverReceivedHoldNothingUp) {
  auto [server, client] = start_pair();
  client.run([](Node& node) {
    for (int tag = 1000; tag < 1500; ++tag) node.send({.tag = tag});
    node.finish_all();
  });
  converse(client, server);
}

TEST_P(Transfers, BuffersRemappedAtOneAddressCarryNoStaleByte) {
  const auto loop = [rounds = scaled(100, 20)](bool sends) {
    return [=](Node& node) {
      std::set<const void*> addresses;
      for (std::size_t serial = 0; serial < rounds; ++serial) {
        const Message fresh{.bytes = 64 * kKiB, .serial = serial, .memory = Memory::mapped};
        const Ticket ticket = sends ? node.send(fresh) : node.receive(fresh);
        addresses.insert(node.address_of(ticket));
        ASSERT_EQ(node.finish(ticket), 0);
      }
      EXPECT_LT(addresses.size(), rounds) << "no address came twice, so this proved nothing";
    };
  };
  auto [server, client] = start_pair({.options = "copy_limit=0"});
  together(client, loop(true), server, loop(false));
  EXPECT_EQ(client.counter("copied_bytes") + server.counter("copied_bytes"), 0U);
}

TEST_P(Shapes, ASlowServerGetsWhatWasSentJustBeforeFinalize) {
  Process& server = start_server();
  Process& client = start_client();
  server.stop();
  const Ticket first = client.send_unexpected({.serial = 0});
  std::this_thread::sleep_for(100ms);
  EXPECT_FALSE(client.is_reported(first));
  server.resume();
  client.run([](Node& node) {
    for (std::size_t serial = 1; serial < 50; ++serial) node.send_unexpected({.serial = serial});
    node.finish_all();
    BMI_finalize();
  });
  for (std::size_t serial = 0; serial < 50; ++serial) server.take_unexpected({.serial = serial});
  EXPECT_EQ(client.complaints(), "");
}

TEST_P(Shapes, TransfersFinishWhileTheClientStaysOutOfBmi) {
  auto [server, client] = start_pair();
  const Message write{.tag = 1, .bytes = kLarge.bytes, .cut = {50'000, 50'000}};
  client.send(write);
  client.receive(kLarge);
  server.receive(write);
  server.send(kLarge);
  server.finish_all();
  client.finish_all();
}

TEST_P(Transfers, AMessageTooLargeForItsReceiveFailsAlone) {
  auto [server, client] = start_pair();
  for (const Message message : {Message{.bytes = 101, .room = 100}, Message{.bytes = 1, .room = 0},
                                Message{.bytes = kMiB + 1, .room = kMiB},
                                Message{.bytes = 70'000, .cut = {10, 10}, .room = 100}}) {
    for (const bool message_first : {false, true}) {
      Ticket receive = message_first ? Ticket{} : server.receive(message);
      const Ticket send = client.send(message);
      deliver(client, server, kSmall);
      if (message_first) receive = server.receive(message);
      EXPECT_EQ(server.finish(receive), -BMI_EMSGSIZE);
      EXPECT_EQ(client.finish(send), message.bytes > kEagerLimit ? -BMI_EMSGSIZE : 0);
    }
  }
  deliver(client, server, {.bytes = 20'000, .serial = 1});
  EXPECT_EQ(client.counter("connects"), 1U);
  EXPECT_TRUE(server.logs("sent 101 bytes with tag 1, and the receive holds only 100"));
}

}  // namespace
}  // namespace sluice::api_test
