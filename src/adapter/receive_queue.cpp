#include "adapter/receive_queue.hpp"

#include "adapter/work_id.hpp"

namespace sluice::adapter {
namespace {

int post(ibv_qp* queue, ibv_recv_wr* first, ibv_recv_wr** refused) {
  return ibv_post_recv(queue, first, refused);
}

int post(ibv_srq* queue, ibv_recv_wr* first, ibv_recv_wr** refused) {
  return ibv_post_srq_recv(queue, first, refused);
}

}  // namespace

ReceiveQueue::~ReceiveQueue() {
  while (!held_.empty()) release(held_.front());
}

Status ReceiveQueue::fill(Destination destination, std::uint32_t depth) {
  Status sized = held_count_ == depth ? Status{} : resize(depth);
  ibv_recv_wr* const chain = std::exchange(to_post_, nullptr);
  used_count_ = 0;
  if (chain == nullptr) return sized;

  ibv_recv_wr* refused = nullptr;
  const int code =
      std::visit([&](auto* queue) { return post(queue, chain, &refused); }, destination);
  if (code == 0) return sized;
  return failure(Errc::io, "the adapter refused a receive buffer (code {})", code);
}

// What is posted cannot be taken back.
Status ReceiveQueue::resize(std::uint32_t depth) {
  while (held_count_ > depth && to_post_ != nullptr) {
    const WorkId spare = WorkId::unpack(std::exchange(to_post_, to_post_->next)->wr_id);
    release(*bank_.find(spare.index));
  }
  while (held_count_ < depth) {
    if (!bank_.has_free()) {
      if (Status grown = bank_.grow(); !grown) return grown;
    }
    acquire();
  }
  return {};
}

void ReceiveQueue::acquire() {
  MessageBuffer& buffer = bank_.take();
  const WorkId id{WorkId::Kind::receive, bank_.takes() & WorkId::kGenerationMask, buffer.index};
  buffer.queue = this;
  buffer.request = {id.pack(), nullptr, &buffer.whole, 1};
  held_.push_back(buffer);
  ++held_count_;
  line_up(buffer);
}

void ReceiveQueue::release(MessageBuffer& buffer) {
  buffer.queue_hook.unlink();
  buffer.request.wr_id = 0;  // No receive's, so a late completion is known for stale.
  --held_count_;
  bank_.give(buffer);
}

}  // namespace sluice::adapter
