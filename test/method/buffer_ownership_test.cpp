// When a caller's memory and ids are its own again, and what becomes of memory that is no good.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bit>
#include <set>

#include "test/method/fixture.hpp"

namespace sluice::api_test {
namespace {

class Ownership : public ApiTest {};
RUN_WIRED(Ownership, kIbNative, kIbStock, kRdmaNative);

// They stay mapped until the process ends.
struct Pages {
  Pages(std::size_t length, int protection)
      : bytes{length}, data{mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)} {}

  std::size_t bytes;
  void* data;
};

int await_report(bmi_op_id_t id, bmi_context_id context) {
  bmi_error_code_t error = 0;
  keep_trying("a report", [&] {
    int count = 0;
    bmi_size_t bytes = 0;
    EXPECT_GE(BMI_test(id, &count, &error, &bytes, nullptr, 100, context), 0);
    return count == 1;
  });
  return error;
}

TEST_P(Ownership, AReceivesBufferIsLeftAloneOnceItsContextIsClosed) {
  const Message streamed{.bytes = scaled(48, 4) * kMiB, .cut = {3000, 5000}};
  auto [server, client] = start_pair();
  const Ticket sent = client.send(streamed);
  deliver(client, server, kSmall);  // A receive that had no message yet would leave the send open.
  server.run([=](Node& node) {
    Buffer into{streamed};
    bmi_context_id context = -1;
    ASSERT_EQ(BMI_open_context(&context), 0);
    bmi_op_id_t id = 0;
    bmi_size_t actual = 0;
    const std::uint64_t completions = counter("completions");
    ASSERT_EQ(BMI_post_recv_list(&id, node.peer, into.pieces(), into.sizes(), into.count(),
                                 static_cast<bmi_size_t>(streamed.bytes), &actual, BMI_EXT_ALLOC,
                                 streamed.tag, nullptr, context, nullptr),
              0);
    keep_trying("the transfer to begin",
                [&] { return counter("completions") > completions || is_stock(); });
    BMI_close_context(context);
    EXPECT_EQ(counter("open_operations"), 0U);
    into.erase();
    static_cast<void>(node.unreported());
    usleep(200'000);
    EXPECT_TRUE(into.is_untouched_after(0));
  });
  client.finish(sent);
}

TEST_P(Ownership, TheSendsOfAClosedContextArriveThoughTheirBuffersAreGone) {
  const Message first{.bytes = 200 * kKiB, .cut = {3000, 5000}};
  const Message second{.serial = 1};
  auto [server, client] = start_pair();
  client.run([=](Node& node) {
    Node doomed{node.peer};
    doomed.send(first);
    doomed.send(second);
  });  // It closes its context, and then frees the buffers.
  client.run([=](Node&) {
    for (int i = 0; i < 8; ++i) Buffer{first}.erase();  // So that their memory is used again.
  });
  server.run([=](Node& node) {
    EXPECT_EQ(node.finish(node.receive(first)), 0);
    EXPECT_EQ(node.finish(node.receive(second)), 0);
  });
}

TEST_P(Ownership, MemoryThatCannotBeWrittenOrReadFailsItsOperationAndNotTheProcess) {
  static constexpr Message kRegistered{.bytes = kMiB};
  auto [server, client] = start_pair();
  const Ticket sent = client.send(kRegistered);
  server.run([](Node& node) {
    const Pages read_only{kMiB, PROT_READ};
    bmi_op_id_t id = 0;
    bmi_size_t actual = 0;
    ASSERT_EQ(BMI_post_recv(&id, node.peer, read_only.data, kMiB, &actual, BMI_EXT_ALLOC,
                            kRegistered.tag, nullptr, node.context, nullptr),
              0);
    EXPECT_EQ(await_report(id, node.context), -BMI_EINVAL);
  });
  EXPECT_NE(client.finish(sent), 0);
  EXPECT_TRUE(server.logs("is not writable"));
  converse(client, server);

  const Ticket received = server.receive(kRegistered);
  client.run([](Node& node) {
    // Not PROT_NONE, which Linux 6.1 registers by force. Nothing is ever mapped this low.
    void* const unmapped = std::bit_cast<void*>(std::uintptr_t{0x10000});
    bmi_op_id_t id = 0;
    ASSERT_EQ(BMI_post_send(&id, node.peer, unmapped, kMiB, BMI_EXT_ALLOC, kRegistered.tag, nullptr,
                            node.context, nullptr),
              0);
    EXPECT_EQ(await_report(id, node.context), -BMI_EINVAL);
  });
  EXPECT_TRUE(client.logs("is not readable"));
  server.cancel(received);
  EXPECT_NE(server.finish(received), 0);
}

TEST_P(Ownership, ALateCancelOrOneFromAnotherContextHitsNobody) {
  auto [server, client] = start_pair();
  client.run([](Node& node) {
    char room = 0;
    const auto post = [&] {
      bmi_op_id_t id = 0;
      bmi_size_t actual = 0;
      EXPECT_EQ(BMI_post_recv(&id, node.peer, &room, 1, &actual, BMI_EXT_ALLOC, 7, nullptr,
                              node.context, nullptr),
                0);
      return id;
    };
    const auto cancel_and_reap = [&](bmi_op_id_t id) {
      EXPECT_EQ(BMI_cancel(id, node.context), 0);
      EXPECT_EQ(await_report(id, node.context), -BMI_ECANCEL);
    };
    std::set<bmi_op_id_t> reported;
    while (reported.size() < 1000) {
      const bmi_op_id_t id = post();
      ASSERT_TRUE(reported.insert(id).second) << "an id was used again too soon";
      cancel_and_reap(id);
    }
    const bmi_op_id_t next = post();
    for (const bmi_op_id_t stale : reported) EXPECT_EQ(BMI_cancel(stale, node.context), 0);
    EXPECT_EQ(BMI_cancel(next, Node{}.context), 0);
    EXPECT_EQ(counter("failed_operations"), reported.size());
    cancel_and_reap(next);
  });
}

TEST_P(Ownership, AForkedChildDoesNotTouchItsParentsDeviceForAnAnnouncedMessage) {
  NEEDS_THREADS_AFTER_FORK();
  auto [server, client] = start_pair();
  const Ticket sent = client.send(kLarge);
  deliver(client, server, kSmall);  // So the announcement has arrived.
  server.run([](Node& node) {
    const pid_t child = fork();
    if (child == 0) {
      const std::uint64_t registrations = counter("registrations");
      const int error = node.finish(node.receive(kLarge));
      _exit(error == -BMI_ECONNRESET && counter("registrations") == registrations ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_EQ(node.finish(node.receive(kLarge)), 0);
  });
  EXPECT_EQ(client.finish(sent), 0);
}

}  // namespace
}  // namespace sluice::api_test
