#pragma once

#include <algorithm>

#include "adapter/adapter_set.hpp"
#include "base/runtime.hpp"
#include "memory/heap.hpp"
#include "protocol/answer_times.hpp"
#include "protocol/connector.hpp"
#include "protocol/mailroom.hpp"
#include "protocol/operation.hpp"
#include "protocol/scheduler.hpp"
#include "protocol/share.hpp"

namespace sluice::protocol {

// What a peer needs from the keeper of all peers.
class PeerKeeper {
 public:
  virtual Result<SessionId> begin_session(Peer& peer) noexcept = 0;
  virtual void end_session(SessionId session) noexcept = 0;
  virtual void redial(SessionId session, const session::Redial& request) = 0;
  virtual void let_go_of_side(SessionId session, std::uint32_t number) noexcept = 0;
  virtual void ask_for_redial(SessionId session) noexcept = 0;
  // The peer has no link and nothing open, so it may be time to let it go.
  virtual void on_idle(Peer& peer) = 0;

 protected:
  ~PeerKeeper() = default;
};

// What all peers of an engine work with.
struct EngineContext {
  EngineContext(Runtime& common, memory::Heap& memory, adapter::AdapterSet& opened,
                Executor& executor, std::function<void(const Error&)> on_broken)
      : runtime{common},
        heap{memory},
        adapters{opened},
        // Where others share the lock limit, spare message buffers may hold what transfers were
        // promised.
        scheduler{runtime, executor, [this] { adapters.for_each(&adapter::Adapter::trim_buffers); },
                  std::move(on_broken)} {}

  // Of a whole message, made before it is known to be needed.
  [[nodiscard]] std::size_t longest_copy() const {
    return std::min(runtime.options.copy_limit, heap.budget().step_bytes());
  }

  Runtime& runtime;
  memory::Heap& heap;
  adapter::AdapterSet& adapters;
  Operations operations{runtime};
  Mailroom mailroom{runtime.options};
  Scheduler scheduler;
  Shares shares{runtime.timers, scheduler, heap.budget()};
  session::ReplayBudget replay_budget;
  RequestSampler request_sampler;
  std::size_t early_copies = 0;
  std::size_t reads_ahead = 0;
};

}  // namespace sluice::protocol
