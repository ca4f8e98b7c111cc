// What concerns the whole process: its two methods, and its forks and exit.
#pragma once

#include <mutex>

#include "method/method.hpp"

namespace sluice::method {

extern Method ib_method;
extern Method rdma_method;

// Held while a method starts or ends, and by whoever looks at one from outside its slots.
std::mutex& lifecycle_mutex();

// The caller holds that mutex.
void for_each_instance(auto&& visit) {
  for (const Method* method : {&ib_method, &rdma_method}) {
    if (method->instance() != nullptr) visit(*method->instance());
  }
}

void watch_fork_and_exit();

}  // namespace sluice::method
