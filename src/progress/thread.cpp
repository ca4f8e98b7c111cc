#include "progress/thread.hpp"

#include <pthread.h>

#include <csignal>
#include <system_error>
#include <utility>

#include "base/assert.hpp"

namespace sluice::progress {

Result<std::thread> start_thread(const char* name, std::function<void()> body) {
  sigset_t all{};
  sigset_t before{};
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  Result<std::thread> started;
  try {
    started = std::thread{std::move(body)};
    pthread_setname_np(started->native_handle(), name);
  } catch (const std::system_error& error) {
    started = system_failure(error.code().value(), "cannot start a thread");
  } catch (const std::bad_alloc&) {
    started = current_failure();
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return started;
}

}  // namespace sluice::progress
