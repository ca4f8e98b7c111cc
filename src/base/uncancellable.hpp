#pragma once

#include <pthread.h>

#include "base/immovable.hpp"

namespace sluice {

// Puts pthread_cancel() off for as long as it lives, since the engine cannot be unwound from a
// system call or a print. Every way into the library needs one. It costs two atomic operations, so
// posts and testcontext take it only where they leave a small message's short way.
class Uncancellable : Immovable {
 public:
  Uncancellable() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &callers_state_); }
  ~Uncancellable() { pthread_setcancelstate(callers_state_, nullptr); }

 private:
  int callers_state_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace sluice
