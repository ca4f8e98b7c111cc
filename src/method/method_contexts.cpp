#include "method/method.hpp"

namespace sluice::method {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestBegunSends = 1s;
constexpr Duration kCloseLookAgain = 1ms;

}  // namespace

int Method::open_context(bmi_context_id context) {
  if (instance_ == nullptr || static_cast<std::uint64_t>(context) >= protocol::kContexts) {
    return refuse("open_context: contexts are numbered from 0 to 15");
  }
  open_contexts_ |= 1U << context;
  return 0;
}

// No report will say when the buffers are the caller's again, so the return must.
void Method::close_context(bmi_context_id context) {
  if (!is_open(context)) return;
  open_contexts_ &= ~(1U << context);
  const auto closed = static_cast<protocol::ContextId>(context);
  protocol::Engine& engine = instance_->engine();
  {
    const std::scoped_lock lock{instance_->shared()};
    engine.close_context(closed);
    if (!engine.uses_buffers_of(closed)) return;
  }
  const Timers& clock = engine.runtime().timers;
  for (const Instant deadline = clock.now() + kLongestBegunSends;;) {
    const std::scoped_lock lock{*instance_};
    engine.move_to_copies(closed);
    if (clock.now() >= deadline) engine.cancel_users_of_buffers(closed);
    if (!engine.uses_buffers_of(closed)) return;
    instance_->shared().wait(kCloseLookAgain, [] { return false; });
  }
}

}  // namespace sluice::method
