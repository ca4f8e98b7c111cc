#pragma once

#include <functional>

namespace sluice::api_test {

// Makes the call in a thread whose cancel has come just too late for the check with which a test
// begins. Any other cancellation point that the call reaches then aborts the process. Afterwards
// the thread cannot be cancelled any more.
int with_cancel_pending(const std::function<int()>& call);

}  // namespace sluice::api_test
