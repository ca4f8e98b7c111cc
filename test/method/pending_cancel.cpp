#include "test/method/pending_cancel.hpp"

#include <dlfcn.h>
#include <pthread.h>

namespace {

thread_local bool cancel_comes_late = false;

}  // namespace

[[gnu::visibility("default")]] void pthread_testcancel() {
  static const auto real =
      reinterpret_cast<decltype(&pthread_testcancel)>(dlsym(RTLD_NEXT, __func__));
  if (!cancel_comes_late) real();
}

namespace sluice::api_test {

int with_cancel_pending(const std::function<int()>& call) {
  cancel_comes_late = true;
  pthread_cancel(pthread_self());
  pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, nullptr);
  const int result = call();
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
  cancel_comes_late = false;
  return result;
}

}  // namespace sluice::api_test
