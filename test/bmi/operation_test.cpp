#include <algorithm>
#include <chrono>
#include <thread>

#include "test/bmi/fake_method.hpp"

namespace sluice::bmi {
namespace {

using Post = FrontEndTest;
using Completion = FrontEndTest;
using TwoMethods = FrontEndTest;

// The size of the one operation that BMI_testcontext reports, or -1.
bmi_size_t next_size(bmi_context_id context, int idle_ms = 0) {
  bmi_op_id_t id = 0;
  bmi_error_code_t error = 0;
  bmi_size_t size = 0;
  int count = -1;
  const int rc = BMI_testcontext(1, &id, &count, &error, &size, nullptr, idle_ms, context);
  EXPECT_EQ(rc, count);
  return count == 1 ? size : -1;
}

void sleep_ms(int ms) { std::this_thread::sleep_for(std::chrono::milliseconds{ms}); }

TEST_F(Post, EachCallReachesItsSlot) {
  start_client();
  const BMI_addr_t to = look_up("rdma://a:1");
  bmi_op_id_t id = 0;
  bmi_size_t size = 0;
  void* buffer = &size;
  constexpr auto kType = BMI_EXT_ALLOC;
  BMI_post_send(&id, to, buffer, 1, kType, -1, nullptr, context, nullptr);
  EXPECT_EQ(fake_rdma.last_post, "send size 1 tag -1");
  BMI_post_sendunexpected(&id, to, buffer, 2, kType, -2, nullptr, context, nullptr);
  EXPECT_EQ(fake_rdma.last_post, "unexpected size 2 tag -2");
  BMI_post_recv(&id, to, buffer, 3, &size, kType, -3, nullptr, context, nullptr);
  EXPECT_EQ(fake_rdma.last_post, "recv size 3 tag -3");
  BMI_post_send_list(&id, to, &buffer, &size, 1, 4, kType, -4, nullptr, context, nullptr);
  EXPECT_EQ(fake_rdma.last_post, "send_list size 4 tag -4");
  BMI_post_sendunexpected_list(&id, to, &buffer, &size, 1, 5, kType, -5, nullptr, context, nullptr);
  EXPECT_EQ(fake_rdma.last_post, "unexpected_list size 5 tag -5");
  BMI_post_recv_list(&id, to, &buffer, &size, 1, 6, &size, kType, -6, nullptr, context, nullptr);
  EXPECT_EQ(fake_rdma.last_post, "recv_list size 6 tag -6");
}

TEST_F(Post, NeedsAnIdAndAnOpenContext) {
  start_client();
  const BMI_addr_t to = look_up("ib://a:1");
  const auto post = [&](bmi_op_id_t* id, bmi_context_id in) {
    return BMI_post_send(id, to, "", 0, BMI_EXT_ALLOC, 0, nullptr, in, nullptr);
  };
  EXPECT_EQ(post(nullptr, context), -BMI_EINVAL);
  bmi_op_id_t id = 0;
  for (const bmi_context_id unknown : {-1, 1, 16, 32}) EXPECT_EQ(post(&id, unknown), -BMI_EINVAL);
  EXPECT_TRUE(fake_ib.operations.empty());
}

TEST_F(Post, MemoryComesZeroed) {
  start_client();
  const BMI_addr_t addr = look_up("ib://a:1");
  auto* buffer = static_cast<char*>(BMI_memalloc(addr, 100, BMI_RECV));
  ASSERT_NE(buffer, nullptr);
  EXPECT_EQ(std::count(buffer, buffer + 100, 0), 100);
  EXPECT_EQ(BMI_memfree(addr, buffer, 100, BMI_RECV), 0);
  EXPECT_EQ(BMI_memalloc(addr, -1, BMI_RECV), nullptr);
}

TEST_F(Completion, RefusesBadArguments) {
  start_server();
  bmi_op_id_t id = send(look_up("ib://a:1"), 1);
  fake_ib.finish_all();
  int count = 0;
  bmi_error_code_t error = 0;
  bmi_size_t size = 0;
  BMI_unexpected_info info{};
  for (const int rc : {
           BMI_test(0, &count, &error, &size, nullptr, 0, context),
           BMI_test(id + 1, &count, &error, &size, nullptr, 0, context),
           BMI_test(id + 8, &count, &error, &size, nullptr, 0, context),
           BMI_test(id, nullptr, &error, &size, nullptr, 0, context),
           BMI_test(id, &count, nullptr, &size, nullptr, 0, context),
           BMI_test(id, &count, &error, &size, nullptr, -1, context),
           BMI_test(id, &count, &error, &size, nullptr, 0, 5),
           BMI_testsome(1, &id, &count, nullptr, &error, &size, nullptr, 0, context),
           BMI_testcontext(-1, &id, &count, &error, &size, nullptr, 0, context),
           BMI_testcontext(1, &id, &count, &error, nullptr, nullptr, 0, context),
           BMI_testcontext(1, &id, &count, &error, &size, nullptr, 0, 16),
           BMI_testunexpected(1, &count, nullptr, 0),
           BMI_testunexpected(1, &count, &info, -1),
           BMI_cancel(id, 5),
       }) {
    EXPECT_EQ(rc, -BMI_EINVAL);
  }
  EXPECT_EQ(next_size(context), 1);
}

TEST_F(Completion, NothingToReportBeforeAMethodStarts) {
  start_client();
  EXPECT_EQ(next_size(context, 1), -1);
  EXPECT_EQ(BMI_cancel(0, context), 0);
}

TEST_F(Completion, OneMethodGetsTheWholeIdleTime) {
  start_client();
  look_up("ib://a:1");
  std::vector<int> sleeps;
  fake_ib.on_sleep = [&](int ms) { sleeps.push_back(ms); };
  EXPECT_EQ(next_size(context, 10), -1);
  EXPECT_EQ(sleeps, std::vector{10});
}

TEST_F(Completion, UnexpectedMessageCarriesItsPeersHandle) {
  start_server();
  BMI_addr_t addr = 0;
  bmi_method_addr unregistered{fake_ib.id, nullptr, nullptr};
  fake_ib.deliver(&unregistered, 6);
  fake_ib.deliver(fake_ib.accept(addr), 7);

  std::array<BMI_unexpected_info, 3> infos{};
  int count = 0;
  ASSERT_EQ(BMI_testunexpected(3, &count, infos.data(), 0), 1);
  ASSERT_EQ(count, 2);
  EXPECT_EQ(infos[0].error_code, -BMI_EPROTO);
  EXPECT_EQ(infos[1].error_code, 0);
  EXPECT_EQ(infos[1].addr, addr);
  EXPECT_EQ(infos[1].buffer, &fake_ib);
  EXPECT_EQ(infos[1].size, 5);
  EXPECT_EQ(infos[1].tag, 7);
  EXPECT_EQ(BMI_set_info(addr, BMI_DEC_ADDR_REF, nullptr), -BMI_EINVAL) << "nothing was counted";
}

TEST_F(TwoMethods, TestAndCancelFindTheOwner) {
  start_server();
  const bmi_op_id_t id = send(look_up("rdma://a:1"), 9, this);
  int count = 0;
  bmi_error_code_t error = 0;
  bmi_size_t size = 0;
  void* user_ptr = nullptr;
  EXPECT_EQ(BMI_test(id, &count, &error, &size, &user_ptr, 0, context), 0);
  EXPECT_EQ(BMI_cancel(id, context), 0);
  EXPECT_EQ(fake_rdma.calls.back(), "cancel");
  fake_rdma.finish_all();
  EXPECT_EQ(BMI_test(id, &count, &error, &size, &user_ptr, 0, context), 1);
  EXPECT_EQ(size, 9);
  EXPECT_EQ(user_ptr, this);
}

TEST_F(TwoMethods, TestsomeReportsPositionsInTheCallersArray) {
  start_server();
  constexpr int kCount = 500;
  const std::array peers{look_up("ib://a:1"), look_up("rdma://a:1")};
  std::array<bmi_op_id_t, kCount> ids{};
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (i % 3 != 2) ids[i] = send(peers[i % 3], static_cast<bmi_size_t>(i), &ids[i]);
  }
  fake_ib.finish_all();
  fake_rdma.finish_all();

  for (int call = 0; call < 2; ++call) {
    std::array<int, kCount> indices{};
    std::array<bmi_error_code_t, kCount> errors{};
    std::array<bmi_size_t, kCount> sizes{};
    std::array<void*, kCount> user_ptrs{};
    int count = 0;
    ASSERT_EQ(BMI_testsome(kCount, ids.data(), &count, indices.data(), errors.data(), sizes.data(),
                           user_ptrs.data(), 0, context),
              1);
    for (std::size_t k = 0; k < static_cast<std::size_t>(count); ++k) {
      bmi_op_id_t& id = ids.at(static_cast<std::size_t>(indices[k]));
      EXPECT_EQ(sizes[k], indices[k]);
      EXPECT_EQ(user_ptrs[k], &id);
      id = 0;
    }
  }
  EXPECT_EQ(std::ranges::count(ids, 0), kCount);
}

TEST_F(TwoMethods, BusyMethodsTakeTurnsInEveryContext) {
  start_server();
  fake_ib.finishes_at_post = fake_rdma.finishes_at_post = true;
  std::array contexts{context, context};
  ASSERT_EQ(BMI_open_context(&contexts[1]), 0);
  for (const bmi_context_id id : contexts) {
    context = id;
    for (int i = 0; i < 10; ++i) {
      EXPECT_NE(send(look_up("ib://a:1"), 1), send(look_up("rdma://a:1"), 2));
    }
  }
  std::array<bmi_size_t, 2> totals{};
  for (std::size_t call = 0; call < 8; ++call) totals[call % 2] += next_size(contexts[call % 2]);
  EXPECT_EQ(totals[0], 1 + 2 + 1 + 2);
  EXPECT_EQ(totals[1], 1 + 2 + 1 + 2);
}

TEST_F(TwoMethods, SleepInOneDoesNotHideWorkInTheOther) {
  start_server();
  EXPECT_NE(send(look_up("rdma://a:1"), 7), 0);
  std::vector<int> sleeps;
  fake_ib.on_sleep = [&](int ms) {
    sleeps.push_back(ms);
    sleep_ms(ms);
    if (sleeps.size() == 3) fake_rdma.finish_all();
  };
  EXPECT_EQ(next_size(context, 600'000), 7);
  EXPECT_EQ(sleeps, (std::vector{1, 1, 1}));

  // The next sleep is in the method that was busy, and the idle time bounds it.
  int slept_ms = 0;
  fake_rdma.on_sleep = [&](int ms) {
    slept_ms += ms;
    sleep_ms(ms);
  };
  EXPECT_EQ(next_size(context, 5), -1);
  EXPECT_GE(slept_ms, 1);
  EXPECT_LE(slept_ms, 5);
  EXPECT_EQ(sleeps.size(), 3U);
}

TEST_F(TwoMethods, OneFailingDoesNotStarveTheOther) {
  start_server();
  fake_rdma.test_result = -BMI_EIO;
  BMI_addr_t addr = 0;
  fake_ib.deliver(fake_ib.accept(addr), 1);
  BMI_unexpected_info info{};
  int count = 0;
  std::array results{BMI_testunexpected(1, &count, &info, 0),
                     BMI_testunexpected(1, &count, &info, 0)};
  std::ranges::sort(results);
  EXPECT_EQ(results, (std::array{-BMI_EIO, 1}));
}

TEST_F(TwoMethods, ThreadsPostAndTestWhileTheSecondMethodStarts) {
  start_client();
  fake_ib.finishes_at_post = fake_rdma.finishes_at_post = true;
  std::vector<std::jthread> threads;
  for (const char* name : {"ib://a:1", "ib://b:1", "rdma://a:1", "rdma://a:1"}) {
    threads.emplace_back([name] {
      bmi_context_id own = 0;
      ASSERT_EQ(BMI_open_context(&own), 0);
      const BMI_addr_t to = look_up(name);
      for (bmi_size_t size = 0; size < 500; ++size) {
        bmi_op_id_t id = 0;
        ASSERT_EQ(BMI_post_send(&id, to, "", size, BMI_EXT_ALLOC, 0, nullptr, own, nullptr), 0);
        ASSERT_EQ(next_size(own), size);
      }
    });
  }
}

}  // namespace
}  // namespace sluice::bmi
