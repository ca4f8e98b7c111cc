#include "bmi/state.hpp"

#include <pthread.h>

#include <memory>

namespace sluice::bmi {
namespace {

// A method registers its fork handlers after ours, so it locks first, as the lock order demands.
// That same order forbids taking setup_mutex here; the child makes itself a new one.
State& make_state() noexcept {
  auto* made = new State{};
  pthread_atfork([] { state.addresses.before_fork(); },
                 [] { state.addresses.after_fork_in_parent(); },
                 [] {
                   state.addresses.after_fork_in_child();
                   std::construct_at(&state.setup_mutex);
                 });
  return *made;
}

}  // namespace

State& state = make_state();

}  // namespace sluice::bmi
