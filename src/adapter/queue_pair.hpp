#pragma once

#include <cstdint>
#include <memory>

#include "adapter/completion_queue.hpp"
#include "adapter/receive_queue.hpp"
#include "base/timers.hpp"
#include "verbs/queue_pair.hpp"

namespace sluice::adapter {

class Adapter;

// A queue pair with all that it borrows from its adapter, which it keeps alive.
class QueuePair : Immovable {
 public:
  QueuePair(std::shared_ptr<Adapter> adapter, QueueUser& user);
  ~QueuePair();

  // These three, in turn, make it in the reset state. create() waits for the adapter's firmware,
  // and needs no lock. Once it is in INIT, post_receives() readies it.
  Status reserve(verbs::SendLimits wanted);
  Status create();
  Status enlist();
  Status post_receives();
  // Its end takes these in turn. Once it is condemned nothing is posted to it, and once it has
  // stopped the adapter starts nothing on it.
  void condemn(verbs::Blame blame) noexcept;
  [[nodiscard]] bool awaits_stop() const { return state_ == State::condemned; }
  void stop() noexcept;
  // The adapter has stopped it unasked.
  void on_quiet() noexcept { state_ = State::stopped; }
  // For a timer's action: these wait for the adapter's firmware without holding up other threads.
  void stop_aside(const Timers& timers);
  void destroy_aside(const Timers& timers);

  [[nodiscard]] Adapter& adapter() const { return *adapter_; }
  [[nodiscard]] QueueUser& user() const { return user_; }
  [[nodiscard]] ibv_qp& handle() const { return *handle_; }
  [[nodiscard]] std::uint32_t number() const { return number_; }
  [[nodiscard]] std::uint32_t generation() const { return generation_; }
  [[nodiscard]] const verbs::SendLimits& limits() const { return limits_; }
  [[nodiscard]] bool shares_receives() const { return shares_receives_; }
  [[nodiscard]] CompletionQueue& completions() const { return *completions_; }

  // How many more sends the completion queue has room for.
  [[nodiscard]] std::uint32_t completion_room(std::uint32_t outstanding, bool may_borrow) const {
    return (outstanding == 0 ? 1 : 0) + (may_borrow ? completions_->spare() : 0);
  }
  void account_for(std::uint32_t outstanding) {
    const std::uint32_t needed = outstanding == 0 ? 0 : outstanding - 1;
    completions_->reborrow(borrowed_, needed);
    borrowed_ = needed;
  }

  ListHook adapter_hook;

 private:
  enum class State : std::uint8_t { working, condemned, stopped };

  Result<verbs::SendLimits> charge_ring(verbs::SendLimits wanted);
  [[nodiscard]] std::uint32_t reserved_cqes() const;
  [[nodiscard]] bool needs_mothballs() const;
  void put_in_error() const noexcept;

  std::shared_ptr<Adapter> adapter_;
  QueueUser& user_;
  bool shares_receives_;
  State state_ = State::working;
  verbs::Blame blame_ = verbs::Blame::session;
  CompletionQueue* completions_ = nullptr;
  std::uint32_t borrowed_ = 0;
  std::uint32_t number_ = 0;
  std::uint32_t generation_ = 0;
  std::size_t ring_charge_ = 0;
  verbs::SendLimits limits_{};
  ReceiveQueue own_receives_;
  verbs::QpHandle handle_;
};

}  // namespace sluice::adapter
