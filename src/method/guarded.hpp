// No exception and no cancellation passes from the engine into C.
#pragma once

#include <span>

#include "base/uncancellable.hpp"
#include "method/method.hpp"

namespace sluice::method {

// Running out of memory is the one thing that throws.
template <typename Returned>
Returned contained(Returned on_throw, auto&& call) noexcept {
  try {
    return call();
  } catch (...) {
    return on_throw;
  }
}

// For posts and testcontext, which put off cancellation themselves.
int contained(auto&& call) noexcept { return contained(-BMI_ENOMEM, call); }

template <typename Returned>
Returned guarded(Returned on_throw, auto&& call) noexcept {
  const Uncancellable uncancellable;
  return contained(on_throw, call);
}

int guarded(auto&& call) noexcept { return guarded(-BMI_ENOMEM, call); }

// A test is a cancellation point, or a thread that only polls could not be cancelled. It acts
// before the call has begun, so no report is lost.
template <typename T>
int contained_test(const Method& method, T* first, int count, auto&& call) {
  pthread_testcancel();
  return contained([&] {
    if (count <= 0 || first == nullptr) [[unlikely]] {
      if (count != 0) return method.refuse("test: the count is negative, or its array is NULL");
    }
    return call(std::span{first, static_cast<std::size_t>(count)});
  });
}

template <typename T>
int guarded_test(const Method& method, T* first, int count, auto&& call) {
  return contained_test(method, first, count, [&](std::span<T> array) {
    const Uncancellable uncancellable;
    return call(array);
  });
}

}  // namespace sluice::method
