#include "progress/attendance.hpp"

#include <gtest/gtest.h>

namespace sluice::progress {
namespace {

using namespace std::chrono_literals;

constexpr Attendance::Finding kBusy{.polled = true, .traffic = true};
constexpr Attendance::Finding kIdle{.polled = true, .traffic = false};
constexpr Attendance::Finding kAway{.polled = false, .traffic = true};

class Attendances : public testing::Test {
 protected:
  // Returns the time until the next.
  Duration check(Attendance::Finding found) {
    now = attendance.watches() ? now + 1s : attendance.due();
    attendance.on_checked(found, now);
    return attendance.due() - now;
  }

  Instant now{1h};
  Attendance attendance{now};
};

TEST_F(Attendances, ChecksGetRarerWhileTheApplicationPolls) {
  EXPECT_EQ(attendance.due() - now, 10ms);
  for (const Duration expected : {20ms, 40ms, 40ms}) EXPECT_EQ(check(kBusy), expected);
}

TEST_F(Attendances, AnAbsenceEndsThemAndAReturnBeginsThemAfresh) {
  check(kBusy);
  check(kAway);
  EXPECT_TRUE(attendance.watches());
  EXPECT_EQ(attendance.due(), Instant::max());
  EXPECT_EQ(check(kBusy), 10ms);
}

TEST_F(Attendances, ALongQuietEndsThemUntilTheNextCompletion) {
  for (const Duration expected : {20ms, 40ms}) EXPECT_EQ(check(kIdle), expected);
  check(kIdle);
  EXPECT_TRUE(attendance.watches());
  EXPECT_EQ(check(kIdle), 10ms);  // The application has yet to take that completion.
}

}  // namespace
}  // namespace sluice::progress
