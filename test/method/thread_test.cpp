// Many threads in BMI at once.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "test/method/fixture.hpp"

namespace sluice::api_test {
namespace {

using Threads = ApiTest;
RUN_WIRED(Threads, kIbNative, kIbStock, kRdmaNative);

void in_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(static_cast<std::size_t>(count));
  for (int i = 0; i < count; ++i) threads.emplace_back([&, i] { EXPECT_NO_THROW(work(i)); });
}

Message varied(int tag, std::size_t serial) {
  constexpr std::array kSizes{10UL, 3000UL, 40'000UL, 0UL, 300 * kKiB, kEagerLimit, 500UL};
  return {.tag = tag,
          .bytes = kSizes.at((serial + static_cast<std::size_t>(tag)) % kSizes.size()),
          .serial = serial,
          .cut = serial % 3 == 0 ? Cut{1000, 5000} : Cut{},
          .memory = serial % 2 == 0 ? Memory::from_bmi : Memory::heap};
}

TEST_P(Threads, PostTestAllocateAndCancelAtOnce) {
  const auto bustle = [rounds = scaled(150, on_soft_adapter() ? 30 : 7)](Node& main) {
    in_threads(6, [&](int tag) {
      Node node{main.peer};
      for (std::size_t serial = 0; serial < rounds; ++serial) {
        const Ticket in_vain = node.receive({.tag = -1, .memory = Memory::from_bmi});
        const Ticket receive = node.receive(varied(tag, serial));
        const Ticket send = node.send(varied(tag, serial));
        node.cancel(in_vain);
        ASSERT_EQ(node.finish(in_vain), -BMI_ECANCEL);
        ASSERT_EQ(node.finish(receive), 0);
        ASSERT_EQ(node.finish(send), 0);
        EXPECT_EQ(counter("peers"), 1U);
      }
    });
    EXPECT_EQ(counter("open_operations"), 0U);
  };
  auto [server, client] = start_pair();
  together(server, bustle, client, bustle);
}

TEST_P(Threads, SlowRegistrationsRunOnSeveralAndAForkLeavesThemWorking) {
  NEEDS_SOFT_ADAPTER();
  auto [server, client] = start_pair({.soft = "windows=0,registration_us=500"});
  const auto stream = [](Ticket (Node::*post)(const Message&)) {
    return [post](Node& node) {
      for (int tag = 1; tag <= 32; ++tag) (node.*post)({.tag = tag, .bytes = 40'000});
      const pid_t child = fork();
      if (child == 0) _exit(0);
      EXPECT_EQ(waitpid(child, nullptr, 0), child);
      node.finish_all();
    };
  };
  const auto has_crew = [](Node&) {
    return std::ranges::any_of(std::filesystem::directory_iterator{"/proc/self/task"},
                               [](const std::filesystem::path& task) {
                                 std::string name;
                                 std::ifstream{task / "comm"} >> name;
                                 return name == "sluice-jobs";
                               });
  };
  for (int round = 0; round < 4; ++round) {
    together(server, stream(&Node::receive), client, stream(&Node::send));
  }
  EXPECT_TRUE(server.run(has_crew));
}

// As in a file server: one thread only polls, while the others post and cancel.
TEST_P(Threads, ASleepingPollerReportsWhatOthersPostAndCancel) {
  start_pair().client.run([each = static_cast<int>(scaled(2000, 200))](Node& node) {
    constexpr int kPosters = 3;
    std::vector<int> reports(static_cast<std::size_t>(kPosters * each));
    const auto post_and_cancel = [&](int& report_count) {
      bmi_op_id_t id = 0;
      bmi_size_t size = 0;
      EXPECT_EQ(BMI_post_recv(&id, node.peer, nullptr, 0, &size, BMI_EXT_ALLOC, 1, &report_count,
                              node.context, nullptr),
                0);
      EXPECT_EQ(BMI_cancel(id, node.context), 0);
    };
    const auto take_report = [&] {
      bmi_op_id_t id = 0;
      int count = 0;
      int error = 0;
      bmi_size_t size = 0;
      void* user = nullptr;
      const Deadline woken{1s};
      ASSERT_EQ(BMI_testcontext(1, &id, &count, &error, &size, &user, 60'000, node.context), 1);
      EXPECT_TRUE(woken.met());
      EXPECT_EQ(error, -BMI_ECANCEL);
      ++*static_cast<int*>(user);
    };
    in_threads(kPosters + 1, [&](int thread) {
      for (int i = 0; i < kPosters * each; ++i) {
        if (thread == kPosters) take_report();
        if (thread == i % kPosters) post_and_cancel(reports[static_cast<std::size_t>(i)]);
      }
    });
    EXPECT_EQ(std::ranges::count(reports, 1), std::ssize(reports));
  });
}

// Runs `work` in a thread that has been cancelled already. Returns whether that ended the thread.
bool ends_by_cancellation(std::function<void()> work) {
  const auto body = [](void* argument) -> void* {
    pthread_cancel(pthread_self());
    (*static_cast<std::function<void()>*>(argument))();
    return nullptr;
  };
  pthread_t thread{};
  void* result = nullptr;
  EXPECT_EQ(pthread_create(&thread, nullptr, body, &work), 0);
  EXPECT_EQ(pthread_join(thread, &result), 0);
  return result == PTHREAD_CANCELED;
}

TEST_P(Threads, ACancelledThreadEndsAtItsNextTestAndLosesNothing) {
  auto [server, client] = start_pair();
  server.send(kLarge);
  client.run([](Node& node) {
    const Ticket receive = node.receive(kLarge);
    EXPECT_TRUE(ends_by_cancellation([&] {
      bmi_op_id_t id = 0;
      int count = 0;
      int error = 0;
      bmi_size_t size = 0;
      BMI_testcontext(1, &id, &count, &error, &size, nullptr, 10, node.context);
    }));
    EXPECT_EQ(node.finish(receive), 0);
  });
  server.finish_all();
  converse(client, server);
}

TEST_P(Threads, APollerCanBeCancelledInItsSleep) {
  auto [server, client] = start_pair();
  client.run([](Node&) {
    std::atomic<int> calls = 0;
    const auto poll = [](void* argument) -> void* {
      for (int count = 0;; ++*static_cast<std::atomic<int>*>(argument)) {
        BMI_unexpected_info message{};
        BMI_testunexpected(1, &count, &message, 50);
      }
    };
    pthread_t poller{};
    ASSERT_EQ(pthread_create(&poller, nullptr, poll, &calls), 0);
    eventually("the poller has slept", [&] { return calls > 0; });
    EXPECT_EQ(pthread_cancel(poller), 0);
    EXPECT_EQ(pthread_join(poller, nullptr), 0);
  });
  converse(client, server);
}

// Starting, connecting and stopping all make system calls that are cancellation points.
TEST_P(Threads, OtherCallsRunToTheirEndInACancelledThread) {
  Process& server = start_server();
  spawn().run([where = Text{address()}](Node&) {
    int failures = 0;
    EXPECT_FALSE(ends_by_cancellation([&] {
      bmi_context_id context = 0;
      BMI_addr_t peer = 0;
      bmi_op_id_t id = 0;
      const std::array results{BMI_initialize(nullptr, nullptr, 0, nullptr),
                               BMI_open_context(&context),
                               BMI_addr_lookup(&peer, where.c_str(), nullptr),
                               BMI_post_sendunexpected(&id, peer, nullptr, 0, BMI_EXT_ALLOC, 1,
                                                       nullptr, context, nullptr),
                               BMI_finalize()};
      failures = static_cast<int>(std::ranges::count_if(results, [](int rc) { return rc < 0; }));
    }));
    EXPECT_EQ(failures, 0);
  });
  server.take_unexpected({.tag = 1, .bytes = 0});
}

// The first starts a transfer. Most of the others only wait, which puts no cancellation off.
TEST_P(Threads, ReceivesArePostedWholeInACancelledThread) {
  auto [server, client] = start_pair();
  server.send(kLarge);
  deliver(server, client, {.tag = 9});  // So the announcement has arrived.
  client.run([](Node& node) {
    std::vector<Ticket> receives;
    EXPECT_FALSE(ends_by_cancellation([&] {
      receives.push_back(node.receive(kLarge));
      for (int i = 0; i < 100; ++i) receives.push_back(node.receive({.tag = -1}));
    }));
    EXPECT_EQ(node.finish(receives.front()), 0);
    for (const Ticket& in_vain : std::span{receives}.subspan(1)) {
      node.cancel(in_vain);
      EXPECT_EQ(node.finish(in_vain), -BMI_ECANCEL);
    }
  });
  server.finish_all();
}

// Node tests with a cancel pending. This one only polls, so no wait's guard covers the warning.
TEST_P(Threads, APollThatLogsRunsToItsEndInACancelledThread) {
  const auto exchange_oversized = [](Node& node) {
    constexpr Message kOversized{.bytes = 101, .room = 100};
    for (int round = 0; round < 8; ++round) {
      const Ticket receive = node.receive(kOversized);
      node.send(kOversized);
      keep_trying("the message", [&] { return node.is_reported(receive); });
      EXPECT_EQ(node.finish(receive), -BMI_EMSGSIZE);
    }
  };
  auto [server, client] = start_pair();
  together(server, exchange_oversized, client, exchange_oversized);
  converse(client, server);
}

// A cancel may come too late, or reset the link. Whichever it does, Node checks the promise.
TEST_P(Threads, CancelsRaceWithTransfersInFlight) {
  constexpr int kCallers = 3;
  Process& process = start_server();
  process.run([rounds = scaled(40, 6), where = Text{address()}](Node&) {
    std::mutex introductions;
    in_threads(kCallers, [&](int thread) {
      Node caller;
      Node callee;
      const std::string own_spelling = where.c_str() + ("/" + std::to_string(thread));
      ASSERT_EQ(BMI_addr_lookup(&caller.peer, own_spelling.c_str(), nullptr), 0);
      for (std::size_t round = 0; round < rounds; ++round) {
        const Message message{.tag = static_cast<int>(round), .bytes = 600 * kKiB};
        {
          const std::scoped_lock lock{introductions};
          ASSERT_EQ(caller.finish(caller.send_unexpected({.tag = thread})), 0);
          callee.take_unexpected({.tag = thread});
        }
        const Ticket send = callee.send(message);
        const Ticket receive = caller.receive(message);
        for (std::size_t polls = 0; polls < round % 7 && !caller.is_reported(receive);) ++polls;
        caller.cancel(receive);
        const int received = caller.finish(receive);
        EXPECT_TRUE(received == 0 || received == -BMI_ECANCEL) << bmi_status_string(received);
        if (received != 0) callee.cancel(send);
        const int sent = callee.finish(send);
        EXPECT_TRUE(sent == 0 || is_retryable(sent)) << bmi_status_string(sent);
      }
    });
    EXPECT_EQ(counter("open_operations"), 0U);
  });
}

}  // namespace
}  // namespace sluice::api_test
