// Memory, info, and what sluice.h adds.
#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "sluice.h"
#include "test/method/fixture.hpp"

namespace sluice::api_test {
namespace {

using Info = ApiTest;
RUN_WIRED(Info, kIbNative);

TEST_P(Info, AllocationsAreZeroedAndAlignedBeforeAnyConnection) {
  start_client().run([](Node& node) {
    for (const bmi_size_t size : {0, 1, 5000, 5000, 256 << 10, 256 << 10, 5 << 20, 5 << 20}) {
      auto* const memory = static_cast<char*>(BMI_memalloc(node.peer, size, BMI_RECV));
      ASSERT_NE(memory, nullptr) << size;
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(memory) % 16, 0U);
      EXPECT_EQ(std::string_view(memory, memory + size).find_first_not_of('\0'), std::string::npos);
      std::fill_n(memory, size, 'x');
      EXPECT_EQ(BMI_memfree(node.peer, memory, size, BMI_RECV), 0);
    }
    EXPECT_EQ(counter("connects"), 0U);
  });
}

TEST_P(Info, AnUnexpectedBufferCanBeSentBack) {
  auto [server, client] = start_pair();
  constexpr Message kEcho{.bytes = kEagerLimit};
  client.receive(kEcho);
  client.send_unexpected(kEcho);
  server.run([](Node& node) {
    BMI_unexpected_info info{};
    int count = 0;
    keep_trying("the message", [&] { return BMI_testunexpected(1, &count, &info, 1000) == 1; });
    bmi_op_id_t id = 0;
    int error = 0;
    bmi_size_t size = 0;
    int done = BMI_post_send(&id, info.addr, info.buffer, info.size, BMI_PRE_ALLOC, info.tag,
                             nullptr, node.context, nullptr);
    if (done == 0) done = BMI_test(id, &count, &error, &size, nullptr, 60'000, node.context);
    EXPECT_EQ(done, 1);
    EXPECT_EQ(BMI_unexpected_free(info.addr, info.buffer), 0);
  });
  client.finish_all();
}

// A message in four strips with gaps between, as a striped file's lies in the kernel's buffers.
constexpr Message kStriped{.bytes = 256 * kKiB};
std::array<std::byte, 2 * kStriped.bytes> lendable;

// Returns the registrations and copied bytes that it took.
std::uint64_t echo_through_strips(Node& node) {
  constexpr bmi_size_t kStrip = kStriped.bytes / 4;
  std::array<void*, 4> strips{};
  for (std::size_t i = 0; i < strips.size(); ++i) strips.at(i) = &lendable.at(2 * i * kStrip);
  const std::array sizes{kStrip, kStrip, kStrip, kStrip};
  const auto cost = [] { return counter("registrations") + counter("copied_bytes"); };
  const std::uint64_t before = cost();
  bmi_op_id_t id = 0;
  bmi_size_t size = 0;
  const auto finish = [&](int done) {
    int count = 0;
    int error = 0;
    if (done == 0) done = BMI_test(id, &count, &error, &size, nullptr, 60'000, node.context);
    EXPECT_EQ(done, 1);
    EXPECT_EQ(error, 0);
  };
  finish(BMI_post_recv_list(&id, node.peer, strips.data(), sizes.data(), 4, 4 * kStrip, &size,
                            BMI_EXT_ALLOC, kStriped.tag, nullptr, node.context, nullptr));
  finish(BMI_post_send_list(&id, node.peer, strips.data(), sizes.data(), 4, 4 * kStrip,
                            BMI_EXT_ALLOC, kStriped.tag, nullptr, node.context, nullptr));
  return cost() - before;
}

TEST_P(Info, LentMemoryIsNeitherCopiedNorRegisteredAgainUntilItIsReclaimed) {
  NEEDS_SOFT_ADAPTER();
  Process& server = start_server();
  Process& client = spawn();
  // Before the method starts, as the kernel client does.
  client.run([](Node&) { ASSERT_EQ(sluice_lend_memory(lendable.data(), lendable.size()), 0); });
  ASSERT_EQ(client.look_up(address()), 0);
  greet(client, server);
  const auto cost_of_echo = [&] {
    server.send(kStriped);
    server.receive(kStriped);
    const std::uint64_t cost = client.run([](Node& node) { return echo_through_strips(node); });
    server.finish_all();
    return cost;
  };
  cost_of_echo();
  EXPECT_EQ(cost_of_echo(), 0U);
  client.run([](Node&) { EXPECT_EQ(sluice_reclaim_memory(lendable.data()), 0); });
  EXPECT_GE(cost_of_echo(), 2 * kStriped.bytes);
  client.run([](Node&) { ASSERT_EQ(sluice_lend_memory(lendable.data(), lendable.size()), 0); });
  cost_of_echo();
  EXPECT_EQ(cost_of_echo(), 0U);
}

TEST_P(Info, ALoanMustBeARangeOfItsOwn) {
  start_client().run([](Node&) {
    std::byte* const start = lendable.data();
    EXPECT_EQ(sluice_lend_memory(nullptr, 1), -1);
    EXPECT_EQ(sluice_lend_memory(start, 0), -1);
    EXPECT_EQ(sluice_lend_memory(start, SIZE_MAX), -1);
    EXPECT_EQ(sluice_lend_memory(start + 100, 100), 0);
    EXPECT_EQ(sluice_lend_memory(start, 101), -1);
    EXPECT_EQ(sluice_lend_memory(start + 199, 1), -1);
    EXPECT_EQ(sluice_lend_memory(start, 100), 0);
    EXPECT_EQ(sluice_reclaim_memory(start + 1), -1);
    EXPECT_EQ(sluice_reclaim_memory(start), 0);
    EXPECT_EQ(sluice_reclaim_memory(start), -1);
  });
}

TEST_P(Info, LimitsAreKnownBeforeAnyConnection) {
  start_client().run([](Node& node) {
    int limit = 0;
    EXPECT_EQ(BMI_get_info(node.peer, BMI_GET_UNEXP_SIZE, &limit), 0);
    EXPECT_EQ(limit, int{kEagerLimit});
    EXPECT_EQ(BMI_get_info(0, BMI_CHECK_MAXSIZE, &limit), 0);
    EXPECT_EQ(limit, INT_MAX);
    EXPECT_EQ(BMI_get_info(node.peer, 999, &limit), -BMI_ENOSYS);
  });
}

TEST_P(Info, OptionsMeantForOtherMethodsAreAccepted) {
  auto [server, client] = start_pair();
  client.run([](Node& node) {
    int value = 0;
    for (const int option :
         {int{BMI_TCP_BUFFER_SEND_SIZE}, int{BMI_TCP_BUFFER_RECEIVE_SIZE}, 999}) {
      EXPECT_EQ(BMI_set_info(0, option, &value), 0);
    }
    bmi_optimistic_buffer_info hint{&value, sizeof value, BMI_IO_READ};
    EXPECT_EQ(BMI_set_info(node.peer, BMI_OPTIMISTIC_BUFFER_REG, &hint), 0);
    EXPECT_EQ(BMI_set_info(node.peer, BMI_TCP_CLOSE_SOCKET, nullptr), 0);
  });
  converse(client, server);
}

TEST_P(Info, CountersFollowTheTraffic) {
  auto [server, client] = start_pair();
  deliver(client, server, kLarge);
  EXPECT_EQ(client.counter("messages_sent"), 2U);
  EXPECT_EQ(client.counter("bytes_sent"), Message{}.bytes + kLarge.bytes);
  EXPECT_EQ(server.counter("messages_received"), 2U);
  EXPECT_EQ(server.counter("bytes_received"), Message{}.bytes + kLarge.bytes);
  server.run([](Node&) {
    std::vector<sluice_counter> all(sluice_counters(nullptr, 0));
    ASSERT_EQ(sluice_counters(all.data(), all.size()), all.size());
    const auto peers = std::ranges::find(all, std::string_view{"peers"}, &sluice_counter::name);
    ASSERT_NE(peers, all.end());
    EXPECT_EQ(peers->value, 1U);
    EXPECT_EQ(peers->kind, SLUICE_LEVEL);
    EXPECT_EQ(sluice_counter_value("nonesuch", &peers->value), -1);
  });
}

TEST_P(Info, EachListedDefaultIsAcceptedAsTyped) {
  std::vector<sluice_option> options(sluice_options(nullptr, 0));
  sluice_options(options.data(), options.size());
  std::string typed;
  for (const sluice_option& option : options) {
    if (*option.default_value != '\0') {
      typed += std::string{option.key} + "=" + option.default_value + ",";
    }
  }
  EXPECT_NE(typed.find("peer_timeout_ms=10000,"), std::string::npos);
  EXPECT_EQ(spawn({.options = typed}).look_up(address()), 0);
}

}  // namespace
}  // namespace sluice::api_test
