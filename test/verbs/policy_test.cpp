#include <gtest/gtest.h>

#include "verbs/queue_pair.hpp"

namespace sluice::verbs {
namespace {

TEST(QueuePairPolicy, RetriesOutlastHalfOfTheTimeoutAndEndSoonAfterAllOfIt) {
  for (std::chrono::milliseconds timeout{50}; timeout < std::chrono::hours{1};
       timeout += timeout / 7) {
    const ibv_qp_attr policy = with_policy({}, timeout).attributes;
    const std::chrono::nanoseconds each{std::int64_t{4096} << policy.timeout};
    EXPECT_GE(policy.retry_cnt * each, timeout / 2) << timeout.count();
    EXPECT_LE((policy.retry_cnt + 1) * each, timeout * 5 / 4) << timeout.count();
  }
}

TEST(QueuePairPolicy, NothingIsRemotelyReadable) {
  Transition from_cm;
  from_cm.attributes.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
  EXPECT_EQ(with_policy(from_cm, std::chrono::seconds{1}).attributes.qp_access_flags,
            IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
}

}  // namespace
}  // namespace sluice::verbs
