// How long a test call may sleep, and what wakes it.
#include "base/uncancellable.hpp"
#include "host/callbacks.hpp"
#include "method/method.hpp"
#include "method/process.hpp"

namespace sluice::method {

// A short idle time alone proves nothing: a program may ask for one. Methods stop only together.
void Method::look_for_neighbour() {
  if (takes_turns_.load(std::memory_order_relaxed) || !host::inside_orangefs()) return;
  const Uncancellable uncancellable;
  if ((ib_method.has_contexts() && rdma_method.has_contexts()) || host::runs_tcp())
    takes_turns_ = true;
}

// A server sleeps only here, so a request must end the sleep. One that it has left waiting, because
// all its slots are busy, only shortens the sleep, or the server would spin.
void Method::await_report(protocol::ContextId context, int idle_ms) {
  protocol::Engine& engine = instance_->engine();
  const auto request_waits = [&] {
    return engine.mailroom().has_unexpected() &&
           wakes_for_unexpected_.load(std::memory_order_relaxed);
  };
  const bool stale_request = request_waits();
  if (stale_request) idle_ms = request_announced_ ? 1 : 0;
  const auto has_report = [&] {
    return engine.operations().has_finished(context) || (!stale_request && request_waits());
  };

  const bool reads_upcalls = upcalls_ && upcalls_->are_read_by_this_thread();
  const bool awaits_upcall = reads_upcalls && !upcalls_->may_remain();
  if (reads_upcalls && !awaits_upcall) idle_ms = 0;
  instance_->shared().wait(
      patience(idle_ms), [&] { return has_report() || (awaits_upcall && upcalls_->arrived()); },
      awaits_upcall ? upcalls_->descriptor() : -1);
}

}  // namespace sluice::method
