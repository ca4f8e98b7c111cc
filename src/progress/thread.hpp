#pragma once

#include <functional>
#include <thread>

#include "base/error.hpp"

namespace sluice::progress {

// A thread with all signals blocked: they are the application's.
Result<std::thread> start_thread(const char* name, std::function<void()> body);

}  // namespace sluice::progress
