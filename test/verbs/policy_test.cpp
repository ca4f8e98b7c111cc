#include <gtest/gtest.h>

#include "verbs/queue_pair.hpp"
#include "verbs/status.hpp"

namespace sluice::verbs {
namespace {

TEST(QueuePairPolicy, RetriesOutlastTheirTimeAndEndSoonAfterTwiceThat) {
  for (std::chrono::milliseconds time{25}; time < std::chrono::hours{1}; time += time / 7) {
    const ibv_qp_attr policy = with_policy({}, time).attributes;
    const std::chrono::nanoseconds each{std::int64_t{4096} << policy.timeout};
    EXPECT_GE(policy.retry_cnt * each, time) << time.count();
    EXPECT_LE((policy.retry_cnt + 1) * each, time * 5 / 2) << time.count();
  }
}

TEST(QueuePairPolicy, NothingIsRemotelyReadable) {
  Transition from_cm;
  from_cm.attributes.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
  EXPECT_EQ(with_policy(from_cm, std::chrono::seconds{1}).attributes.qp_access_flags,
            IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
}

TEST(QueuePairPolicy, AnInvalidRequestIsTriedAgainOnlyOnSoftRoce) {
  EXPECT_EQ(blame_for(IBV_WC_REM_INV_REQ_ERR, Make::soft_roce), Blame::path);
  EXPECT_EQ(blame_for(IBV_WC_REM_INV_REQ_ERR, Make::hardware), Blame::session);
  EXPECT_EQ(blame_for(IBV_WC_REM_ACCESS_ERR, Make::soft_roce), Blame::session);
}

}  // namespace
}  // namespace sluice::verbs
