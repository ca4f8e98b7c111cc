#include "adapter/queue_pair.hpp"

#include <utility>

#include "adapter/adapter.hpp"

namespace sluice::adapter {

QueuePair::QueuePair(std::shared_ptr<Adapter> adapter, QueueUser& user)
    : adapter_{std::move(adapter)},
      user_{user},
      shares_receives_{adapter_->shared_receives() != nullptr},
      own_receives_{adapter_->receive_bank()} {}

QueuePair::~QueuePair() {
  if (handle_) adapter_->remove(*this);
  handle_.reset();
  if (completions_ != nullptr) completions_->leave(seat_size(), borrowed_);
}

std::uint32_t QueuePair::seat_size() const {
  return 1 + (shares_receives_ ? 0 : wire::kStockReceiveDepth);
}

Status QueuePair::create(verbs::SendLimits wanted) {
  const auto seated = adapter_->find_seat(seat_size());
  if (!seated) return forward_failure(seated);
  completions_ = *seated;

  const verbs::QueuePairRequest request{completions_->handle(), adapter_->shared_receives(),
                                        wire::kStockReceiveDepth, wanted};
  auto created = verbs::create_queue_pair(adapter_->device(), request);
  // On hardware its rings count against the lock limit.
  if (!created && created.error().code == Errc::no_memory && adapter_->heap_.make_room()) {
    created = verbs::create_queue_pair(adapter_->device(), request);
  }
  if (!created) return forward_failure(created);
  handle_ = std::move(created->handle);
  limits_ = created->granted;
  number_ = handle_->qp_num;
  generation_ = adapter_->add(*this);
  return {};
}

Status QueuePair::post_receives() {
  if (shares_receives_ || stopped_) return {};
  return own_receives_.fill(handle_.get(), wire::kStockReceiveDepth);
}

void QueuePair::stop() {
  if (std::exchange(stopped_, true) || adapter_->device().abandoned()) return;
  // If even this fails the device is gone, and has stopped by itself.
  static_cast<void>(verbs::apply(*handle_, verbs::to_error()));
}

}  // namespace sluice::adapter
