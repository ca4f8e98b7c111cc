// Matching, the four test calls, contexts and cancelling.
#include <algorithm>
#include <climits>
#include <thread>
#include <vector>

#include "test/method/fixture.hpp"

namespace sluice::api_test {
namespace {

using Operations = ApiTest;
RUN_WIRED(Operations, kIbNative, kIbStock);

constexpr int kLongIdleMs = 60'000;

// A receive that is posted by hand, to be tested by hand.
struct Slot {
  void post(BMI_addr_t from, bmi_msg_tag_t tag, bmi_context_id context) {
    bmi_size_t actual = 0;
    EXPECT_EQ(BMI_post_recv(&id, from, bytes.data(), std::ssize(bytes), &actual, BMI_EXT_ALLOC, tag,
                            this, context, nullptr),
              0);
  }

  bmi_op_id_t id = 0;
  std::array<std::byte, 256> bytes{};
};

// The outputs of any test call.
struct Outputs {
  int test(bmi_op_id_t id, int idle_ms, bmi_context_id context) {
    return BMI_test(id, &count, errors.data(), sizes.data(), users.data(), idle_ms, context);
  }
  int test_context(int most, int idle_ms, bmi_context_id context) {
    return BMI_testcontext(most, ids.data(), &count, errors.data(), sizes.data(), users.data(),
                           idle_ms, context);
  }

  int count = -1;
  std::array<bmi_op_id_t, 4> ids{};
  std::array<int, 4> indices{};
  std::array<bmi_error_code_t, 4> errors{-1, -1, -1, -1};
  std::array<bmi_size_t, 4> sizes{};
  std::array<void*, 4> users{};
};

// Answers kSmall with a message of `tag` bytes on each tag, and then with kSmall.
auto answer_on(auto tags) {
  return [=](Node& node) {
    node.finish(node.receive(kSmall));
    for (const int tag : tags) node.send({.tag = tag, .bytes = static_cast<std::size_t>(tag)});
    node.send(kSmall);
    node.finish_all();
  };
}

void ask_and_await_answers(Node& node) {
  node.send(kSmall);
  node.receive(kSmall);
  node.finish_all();
}

TEST_P(Operations, TestReportsOneOperationOnce) {
  auto [server, client] = start_pair();
  together(server, answer_on(std::array{7}), client, [](Node& node) {
    Slot slot;
    Outputs out;
    slot.post(node.peer, 7, node.context);
    EXPECT_EQ(out.test(slot.id, 5, node.context), 0);
    EXPECT_EQ(out.count, 0);

    node.finish(node.send(kSmall));
    const Deadline woken{0s};
    EXPECT_EQ(out.test(slot.id, kLongIdleMs, node.context), 1);
    EXPECT_TRUE(woken.met());
    EXPECT_EQ(out.count, 1);
    EXPECT_EQ(out.errors[0], 0);
    EXPECT_EQ(out.sizes[0], 7);
    EXPECT_EQ(out.users[0], &slot);
    EXPECT_TRUE(is_part_of({.tag = 7}, std::span{slot.bytes}.first(7)));

    EXPECT_EQ(out.test(slot.id, 0, node.context), -BMI_EINVAL);
    EXPECT_EQ(out.test_context(4, 0, node.context), 0);
  });
}

TEST_P(Operations, TestsomePacksTheFinishedAndSkipsZeroIds) {
  auto [server, client] = start_pair();
  together(server, answer_on(std::array{3, 1}), client, [](Node& node) {
    bmi_context_id context = -1;
    ASSERT_EQ(BMI_open_context(&context), 0);
    std::array<Slot, 3> slots;
    for (int tag = 1; Slot & slot : slots) slot.post(node.peer, tag++, context);
    ask_and_await_answers(node);

    std::array ids{slots[0].id, bmi_op_id_t{0}, slots[1].id, slots[2].id};
    Outputs out;
    EXPECT_EQ(BMI_testsome(4, ids.data(), &out.count, out.indices.data(), out.errors.data(),
                           out.sizes.data(), nullptr, 0, context),
              1);
    EXPECT_EQ(out.count, 2);
    EXPECT_EQ(out.indices, (std::array{0, 3, 0, 0}));
    EXPECT_EQ(out.errors, (std::array{0, 0, -1, -1}));
    EXPECT_EQ(out.sizes, (std::array<bmi_size_t, 4>{1, 3, 0, 0}));
    BMI_close_context(context);
    EXPECT_EQ(counter("open_operations"), 0U);
  });
}

TEST_P(Operations, EachOfSixteenContextsReportsOnlyItsOwn) {
  constexpr std::array kTags{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  auto [server, client] = start_pair();
  together(server, answer_on(kTags), client, [=](Node& node) {
    std::array<Slot, 16> slots;
    bmi_context_id context = -1;
    for (const int tag : kTags) {
      ASSERT_EQ(BMI_open_context(&context), 0);
      ASSERT_EQ(context, tag);
      slots.at(static_cast<std::size_t>(tag)).post(node.peer, tag, context);
    }
    EXPECT_EQ(BMI_open_context(&context), -BMI_EBUSY);
    ask_and_await_answers(node);

    Outputs out;
    EXPECT_EQ(out.test(slots[1].id, 0, 2), -BMI_EINVAL);
    for (const int tag : kTags) {
      EXPECT_EQ(out.test_context(4, 0, tag), 1);
      EXPECT_EQ(out.count, 1);
      EXPECT_EQ(out.ids[0], slots.at(static_cast<std::size_t>(tag)).id);
      EXPECT_EQ(out.sizes[0], tag);
    }
  });
}

TEST_P(Operations, TestcontextReportsNoMoreThanWasAskedFor) {
  auto [server, client] = start_pair();
  together(server, answer_on(std::array{1, 2, 3}), client, [](Node& node) {
    bmi_context_id context = -1;
    ASSERT_EQ(BMI_open_context(&context), 0);
    std::array<Slot, 3> slots;
    for (int tag = 1; Slot & slot : slots) slot.post(node.peer, tag++, context);
    ask_and_await_answers(node);
    for (const auto& [most, reported] : {std::pair{0, 0}, {2, 2}, {2, 1}, {2, 0}}) {
      Outputs out;
      EXPECT_GE(out.test_context(most, 0, context), 0);
      EXPECT_EQ(out.count, reported);
    }
  });
}

TEST_P(Operations, UnexpectedMessagesComeInOrderAndMatchNoReceive) {
  constexpr std::array kMessages{Message{.bytes = 0}, Message{.bytes = kEagerLimit, .serial = 1},
                                 Message{.bytes = 5000, .serial = 2, .cut = {0, 7}},
                                 Message{.tag = -5, .bytes = 1}};
  auto [server, client] = start_pair();
  const Ticket receive = server.receive({.serial = 9});
  for (const Message& message : kMessages) client.send_unexpected(message);
  for (const Message& message : kMessages) server.take_unexpected(message);
  EXPECT_FALSE(server.is_reported(receive));
  client.send({.serial = 9});
  EXPECT_EQ(server.finish(receive), 0);
}

TEST_P(Operations, ReceivesMatchOnAddressAndTagAlone) {
  Process& server = start_server();
  Process& first = start_client();
  Process& second = start_client();
  const BMI_addr_t from_first = greet(first, server);
  const BMI_addr_t from_second = greet(second, server);
  for (const int tag : {0, -1, INT_MIN, INT_MAX}) {
    server.receive({.tag = tag, .serial = 2, .peer = from_second});
    server.receive({.tag = tag, .serial = 1, .peer = from_first});
  }
  for (const int tag : {INT_MAX, INT_MIN, -1, 0}) {
    first.send({.tag = tag, .serial = 1});
    second.send({.tag = tag, .serial = 2});
  }
  server.finish_all();
}

TEST_P(Operations, ARequestEndsTheSleepOfTestcontext) {
  auto [server, client] = start_pair();
  const auto sleep_until_asked = [](Node& node) {
    const Deadline woken{0s};
    EXPECT_EQ(Outputs{}.test_context(4, kLongIdleMs, node.context), 0);
    EXPECT_TRUE(woken.met());
    node.take_unexpected({});
  };
  server.begin(sleep_until_asked);
  std::this_thread::sleep_for(50ms);
  client.send_unexpected({});
  server.join();

  client.send_unexpected({});
  deliver(client, server, kSmall);  // Now it is waiting before the call.
  server.run(sleep_until_asked);
}

TEST_P(Operations, CancellingWhatHasNotBegunSparesTheRest) {
  auto [server, client] = start_pair();
  const Ticket cancelled = client.receive({.serial = 1});
  const Ticket next = client.receive({.serial = 2});
  client.cancel(cancelled);
  EXPECT_EQ(client.finish(cancelled), -BMI_ECANCEL);
  server.send({.serial = 2});
  EXPECT_EQ(client.finish(next), 0);

  const Ticket unanswered = client.send({.tag = 5, .bytes = kMiB});
  deliver(client, server, kSmall);
  client.cancel(unanswered);
  EXPECT_EQ(client.finish(unanswered), -BMI_ECANCEL);
  converse(client, server);
  if (is_stock()) {  // The receiver could not be told. Turning the message down is harmless.
    EXPECT_EQ(server.finish(server.receive({.tag = 5, .bytes = kMiB, .room = 1})), -BMI_EMSGSIZE);
  }
  deliver(client, server, {.tag = 5, .bytes = 50'000, .serial = 1});
  EXPECT_EQ(client.counter("connects"), 1U);
}

TEST_P(Operations, CancellingWhatHasFinishedKeepsItsResult) {
  auto [server, client] = start_pair();
  const Ticket receive = client.receive({});
  server.send({});
  eventually("the message", [&, &client = client] { return client.counter("bytes_received") > 0; });
  client.cancel(receive);
  EXPECT_EQ(client.finish(receive), 0);
  client.run([](Node& node) { EXPECT_EQ(BMI_cancel(0, node.context), 0); });
}

TEST_P(Operations, FinalizeLeavesPendingWorkAndBmiStartsAgain) {
  auto [server, client] = start_pair();
  const Ticket orphan = server.receive({});
  client.run([](Node& node) {
    Node doomed{node.peer};
    doomed.receive({.tag = 2});
    doomed.send(kLarge);
    const Deadline prompt{2s};
    EXPECT_EQ(BMI_finalize(), 0);
    EXPECT_TRUE(prompt.met());
    EXPECT_EQ(node.finish(node.send({})), -BMI_EPROTO);
  });
  EXPECT_EQ(server.finish(orphan), -BMI_ECONNRESET);
  ASSERT_EQ(client.look_up(address()), 0);
  greet(client, server);
  converse(client, server);
}

}  // namespace
}  // namespace sluice::api_test
