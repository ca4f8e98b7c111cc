// Shortages and floods, and what is left after many clients have come and gone.
#include <dirent.h>
#include <dlfcn.h>
#include <linux/capability.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <memory>
#include <thread>

#include "soft/control.h"
#include "test/method/fixture.hpp"

namespace sluice::api_test {
namespace {

class Resources : public ApiTest {
 protected:
  // A process that may lock only so much. The soft adapter is told; the kernel enforces it.
  Process& spawn_limited(std::size_t bytes) {
    Process& process = spawn({.soft = "devices=2,lock_limit=" + std::to_string(bytes)});
    process.run([=](Node&) {
      const rlimit limit{bytes, bytes};
      EXPECT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
      __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
      std::array<__user_cap_data_struct, 2> sets{};
      syscall(SYS_capget, &header, sets.data());
      sets[0].effective &= ~(1U << unsigned{CAP_IPC_LOCK});
      EXPECT_EQ(syscall(SYS_capset, &header, sets.data()), 0);
    });
    return process;
  }
};
RUN_WIRED(Resources, kIbNative, kIbStock, kRdmaNative, kRdmaStock);

using Bounds = ApiTest;
RUN_WIRED(Bounds, kIbNative);

using Churn = ApiTest;
RUN_WIRED(Churn, kIbNative, kIbStock, kRdmaNative, kRdmaStock);

TEST_P(Resources, OneMebibyteOfLockableMemoryIsEnough) {
  Process& server = spawn_limited(kMiB);
  Process& client = spawn_limited(kMiB);
  // With rdma:// this address leads to the second device, though the first has been opened.
  const std::string where = address(port_, on_soft_adapter() ? "127.0.0.5" : host());
  ASSERT_EQ(server.listen(method(), where), 0);
  ASSERT_EQ(client.look_up(where), 0);
  greet(client, server);
  const Message huge{.bytes = 64 * kMiB, .memory = Memory::from_bmi};
  if (is_stock()) {  // It must be granted all at once, which can never be.
    const Ticket send = client.send({.bytes = 2 * kMiB});
    EXPECT_EQ(server.finish(server.receive({.bytes = 2 * kMiB})), -BMI_ENOMEM);
    EXPECT_PRED1(is_retryable, client.finish(send));
  } else {
    deliver(client, {.bytes = huge.bytes}, server, huge);
  }
  deliver(server, client, {.bytes = 256 * kKiB, .memory = Memory::from_bmi});
  EXPECT_LE(server.counter("pinned_limit_bytes"), kMiB);
  EXPECT_EQ(client.counter("connects"), 1U);
}

TEST_P(Resources, TooLowALockLimitIsNamedWithTheNeedAndTheRemedy) {
  Process& process = spawn_limited(64 * kKiB);
  EXPECT_EQ(process.listen(method(), address()), -BMI_ENOMEM);
  EXPECT_TRUE(process.logs("RLIMIT_MEMLOCK is 64 KiB and Sluice needs at least 1 MiB"));
  EXPECT_TRUE(process.logs("ulimit -l"));
}

TEST_P(Resources, AFloodStopsAtItsBudgetAndArrivesLater) {
  constexpr std::size_t kCount = 400;
  constexpr std::size_t kMostKept = 2 * kMiB;  // The budget, and what was in flight by then.
  const auto nth = [](std::size_t serial) { return Message{.bytes = 8000, .serial = serial}; };
  Process& server = start_server({.options = "unexpected_limit=256K,unclaimed_limit=256K"});
  Process& bystander = start_client();
  Process& flooder = start_client();
  const BMI_addr_t from_bystander = greet(bystander, server);
  greet(flooder, server);

  for (const bool unexpected : {true, false}) {
    const std::uint64_t holds = server.counter("holds");
    flooder.run([=](Node& node) {
      for (std::size_t i = 0; i < kCount; ++i) {
        unexpected ? node.send_unexpected(nth(i)) : node.send(nth(i));
      }
    });
    eventually("a hold", [&] { return server.counter("holds") > holds; });
    deliver(bystander, kLarge, server,
            {.tag = kLarge.tag, .bytes = kLarge.bytes, .peer = from_bystander});
    if (!is_stock()) converse(flooder, server);
    EXPECT_LT(server.counter("backlog_bytes"), kMostKept);
    EXPECT_GT(flooder.run([](Node& node) { return node.unreported(); }), kCount / 2);

    together(
        flooder, [](Node& node) { node.finish_all(); }, server,
        [=](Node& node) {
          for (std::size_t i = 0; i < kCount; ++i) {
            if (unexpected) node.take_unexpected(nth(i));
            if (!unexpected) node.finish(node.receive(nth(i)));
          }
          EXPECT_EQ(counter("failed_operations"), 0U);
        });
    EXPECT_EQ(server.counter("backlog_bytes"), 0U);
  }
}

TEST_P(Bounds, PastTheMostOpenOperationsAPostIsRefusedForTheTimeBeing) {
  NEEDS_SOFT_ADAPTER();
  if (kSanitized) GTEST_SKIP() << "it would take gigabytes under a sanitizer";
  Process& client = start_pair().client;
  client.run([](Node& node) {
    bmi_context_id context = 0;
    ASSERT_EQ(BMI_open_context(&context), 0);
    bmi_op_id_t id = 0;
    bmi_size_t size = 0;
    const auto post = [&] {
      return BMI_post_recv(&id, node.peer, nullptr, 0, &size, BMI_EXT_ALLOC, 1, nullptr, context,
                           nullptr);
    };
    std::size_t open = 0;
    while (post() == 0) ++open;
    EXPECT_EQ(open, 4'194'304U);
    EXPECT_EQ(post(), -BMI_ENOBUFS);
    BMI_close_context(context);
  });
  EXPECT_TRUE(client.logs("4194304 operations are open already"));
  EXPECT_EQ(client.finish(client.send_unexpected({})), 0);
}

long peak_resident_kib() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

TEST_P(Resources, MemoryStaysFlatThroughALongStream) {
  NEEDS_SOFT_ADAPTER();
  if (kSanitized) GTEST_SKIP() << "a sanitizer holds on to freed memory";
  auto [server, client] = start_pair();
  const auto peak_kib = [](Process& side) {
    return side.run([](Node&) { return peak_resident_kib(); });
  };
  stream(client, server, 32);
  const std::array warm{std::pair{&client, peak_kib(client)}, std::pair{&server, peak_kib(server)}};
  stream(client, server, long_stream_mebibytes());
  for (const auto& [side, warm_kib] : warm) EXPECT_LT(peak_kib(*side) - warm_kib, 8192);
}

struct Holdings {
  std::size_t heap_bytes;
  std::uint64_t pinned_bytes;
  std::uint64_t peers;
  std::size_t descriptors;
  std::size_t queue_pairs;
};

std::size_t count_descriptors() {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder{opendir("/proc/self/fd"), closedir};
  std::size_t count = 0;
  while (readdir(folder.get()) != nullptr) ++count;  // NOLINT(concurrency-mt-unsafe)
  return count;
}

std::size_t count_queue_pairs() {
  if (void* const get = dlsym(RTLD_DEFAULT, "sluice_soft_get_counts")) {
    sluice_soft_counts counts{};
    reinterpret_cast<decltype(&sluice_soft_get_counts)>(get)(&counts);
    return counts.qps;
  }
  // The kernel names the thread that made each.
  const std::string command = "rdma resource show qp | sed -n 's|.* pid \\([0-9]*\\).*|/proc/" +
                              std::to_string(getpid()) +
                              "/task/\\1|p' | xargs -r ls -dU 2>/dev/null";
  // NOLINTNEXTLINE(cert-env33-c)
  const std::unique_ptr<FILE, int (*)(FILE*)> lines{popen(command.c_str(), "r"), pclose};
  std::size_t count = 0;
  for (int letter = 0; (letter = std::fgetc(lines.get())) != EOF;) count += letter == '\n' ? 1 : 0;
  return count;
}

std::size_t heap_bytes() {
#if __GLIBC_PREREQ(2, 33)
  return mallinfo2().uordblks;
#else
  return static_cast<std::size_t>(mallinfo().uordblks);
#endif
}

// It polls as a server does, since that is when BMI drops addresses.
Holdings take_stock(Node& /*node*/) {
  BMI_unexpected_info info{};
  int count = 0;
  EXPECT_EQ(BMI_testunexpected(1, &count, &info, 0), 0);
  return {heap_bytes(), counter("pinned_bytes"), counter("peers"), count_descriptors(),
          count_queue_pairs()};
}

// Each spelling of the server's address is a client of its own.
constexpr std::size_t kClientsPerProcess = 25;
constexpr Message kVisit{.bytes = 20'000};

void visit(const Text& server) {
  Node node;
  for (std::size_t i = 0; i < kClientsPerProcess; ++i) {
    const std::string spelling = server.c_str() + ("/" + std::to_string(i));
    ASSERT_EQ(BMI_addr_lookup(&node.peer, spelling.c_str(), nullptr), 0);
    node.send_unexpected({});
    node.send({.tag = 9});  // Never claimed.
    node.receive(kVisit);
    node.finish_all();
  }
}

void serve_visits(Node& /*main*/) {
  Node node;
  for (std::size_t i = 0; i < kClientsPerProcess; ++i) {
    node.take_unexpected({});
    EXPECT_EQ(node.finish(node.send(kVisit)), 0);
    EXPECT_EQ(BMI_set_info(node.peer, BMI_DEC_ADDR_REF, nullptr), 0);
  }
}

TEST_P(Churn, ClientsThatComeAndGoLeaveNothingBehind) {
  const std::size_t clients = count_from("SLUICE_TEST_CLIENTS", scaled(300, 50));
  Process& server = start_server({.options = "peer_timeout_ms=2000"});
  const Holdings start = server.run(take_stock);
  // Pools and malloc's caches keep the size that the most clients at one time needed.
  const std::size_t batches_at_one_time = scaled(4, 1);
  std::optional<std::size_t> warm_heap_bytes;

  for (std::size_t batch = 0; batch < clients / kClientsPerProcess; ++batch) {
    Process& client = start_client();
    together(server, serve_visits, client, [where = Text{address()}](Node&) { visit(where); });
    if (batch == 0) {
      EXPECT_EQ(server.run(take_stock).queue_pairs, start.queue_pairs + kClientsPerProcess);
    }
    if (batch % 2 == 0) client.kill();
    dismiss(client);
    // Those who have left linger for a while.
    if ((batch + 1) % batches_at_one_time != 0) continue;
    eventually("the lingering to end", [&] {
      server.run(take_stock);
      return server.counter("backlog_bytes") == 0;
    });
    if (!warm_heap_bytes) warm_heap_bytes = server.run(take_stock).heap_bytes;
  }

  const std::size_t most_heap_bytes = warm_heap_bytes.value() + (128 * kKiB);
  Holdings end{};
  const Deadline deadline{20s};
  eventually("the clean-up", [&] {
    std::this_thread::sleep_for(200ms);
    end = server.run(take_stock);
    return !deadline.met() ||
           (end.peers == 0 && server.counter("backlog_bytes") == 0 &&
            end.pinned_bytes <= start.pinned_bytes && end.heap_bytes <= most_heap_bytes);
  });
  EXPECT_EQ(server.counter("connects"), clients);
  EXPECT_EQ(server.counter("backlog_bytes"), 0U);
  EXPECT_EQ(end.peers, 0U);
  EXPECT_EQ(end.queue_pairs, start.queue_pairs);
  // Where the route can lead to a second device, both may be closed once they are idle.
  if (scheme() == "rdma" && !on_soft_adapter()) {
    EXPECT_LE(end.descriptors, start.descriptors);
  } else {
    EXPECT_EQ(end.descriptors, start.descriptors);
  }
  EXPECT_LE(end.pinned_bytes, start.pinned_bytes);
  EXPECT_LE(end.heap_bytes, most_heap_bytes);
}

}  // namespace
}  // namespace sluice::api_test
