#include "adapter/queue_pair.hpp"

#include <algorithm>
#include <utility>

#include "adapter/adapter.hpp"
#include "base/assert.hpp"

namespace sluice::adapter {

QueuePair::QueuePair(std::shared_ptr<Adapter> adapter, QueueUser& user)
    : adapter_{std::move(adapter)},
      user_{user},
      shares_receives_{adapter_->shared_receives() != nullptr},
      own_receives_{adapter_->receive_bank()} {}

QueuePair::~QueuePair() {
  if (adapter_hook.is_linked()) adapter_->remove(*this);
  if (handle_ && needs_mothballs()) adapter_->mothballs_.put_away(std::move(handle_));
  handle_.reset();
  adapter_->heap_.budget().refund_ring(ring_charge_);
  if (completions_ != nullptr) completions_->leave(reserved_cqes(), borrowed_);
}

std::uint32_t QueuePair::reserved_cqes() const {
  return 1 + (shares_receives_ ? 0 : wire::kStockReceiveDepth);
}

// Under a low lock limit later links get a ring of one page, so that hundreds fit and not dozens.
Result<verbs::SendLimits> QueuePair::charge_ring(verbs::SendLimits wanted) {
  constexpr verbs::SendLimits kLean{.depth = 16, .pieces = 4, .inline_bytes = 64};
  if (adapter_->device().make() != verbs::Make::hardware) return wanted;
  memory::PinBudget& budget = adapter_->heap_.budget();
  if (budget.rings_are_scarce()) {
    wanted = {std::min(wanted.depth, kLean.depth), kLean.pieces, kLean.inline_bytes};
  }
  const std::size_t bytes = verbs::ring_bytes(wanted);
  if (!budget.charge_ring(bytes) && !(adapter_->heap_.make_room() && budget.charge_ring(bytes))) {
    return failure(Errc::no_memory,
                   "no lockable memory is left for another queue pair on {}; raise RLIMIT_MEMLOCK "
                   "(ulimit -l, or LimitMEMLOCK= in the service unit)",
                   adapter_->device().name());
  }
  ring_charge_ = bytes;
  return wanted;
}

Status QueuePair::reserve(verbs::SendLimits wanted) {
  const auto seated = adapter_->find_cqes(reserved_cqes());
  if (!seated) return forward_failure(seated);
  completions_ = *seated;

  const auto affordable = charge_ring(wanted);
  if (!affordable) return forward_failure(affordable);
  limits_ = *affordable;
  adapter_->queue_pairs_.push_back(*this);  // From now on its shared receive queue stays.
  return {};
}

Status QueuePair::create() {
  auto created = verbs::create_queue_pair(
      adapter_->device(),
      {completions_->handle(), adapter_->shared_receives(), wire::kStockReceiveDepth, limits_,
       [this] { return adapter_->heap_.make_room(); }});
  if (!created) return forward_failure(created);
  handle_ = std::move(created->handle);
  limits_ = created->granted;
  return {};
}

Status QueuePair::enlist() {
  return adapter_->drop_stale_completions().map([&] {
    number_ = handle_->qp_num;
    generation_ = adapter_->add(*this);
  });
}

Status QueuePair::post_receives() {
  if (shares_receives_ || state_ != State::working) return {};
  return own_receives_.fill(handle_.get(), wire::kStockReceiveDepth);
}

void QueuePair::condemn(verbs::Blame blame) noexcept {
  SLUICE_ASSERT(state_ == State::working);
  state_ = State::condemned;
  blame_ = blame;
}

// If even this fails the device is gone, and has stopped by itself.
void QueuePair::put_in_error() const noexcept {
  if (adapter_->device().abandoned()) return;
  static_cast<void>(verbs::apply(*handle_, verbs::to_state(IBV_QPS_ERR)));
}

// It may overlap stop_aside(), which verbs allow.
void QueuePair::stop() noexcept {
  SLUICE_ASSERT(awaits_stop());
  put_in_error();
  state_ = State::stopped;
}

void QueuePair::stop_aside(const Timers& timers) {
  SLUICE_ASSERT(awaits_stop());
  timers.do_aside([this] { put_in_error(); });
  state_ = State::stopped;
}

void QueuePair::destroy_aside(const Timers& timers) {
  SLUICE_ASSERT(state_ == State::stopped);
  if (!needs_mothballs()) timers.do_aside([this] { handle_.reset(); });
}

bool QueuePair::needs_mothballs() const {
  const verbs::Device& device = adapter_->device();
  return blame_ != verbs::Blame::session && device.is_soft_roce() && !adapter_->failed() &&
         !device.abandoned();
}

}  // namespace sluice::adapter
