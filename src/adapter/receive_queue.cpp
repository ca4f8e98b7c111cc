#include "adapter/receive_queue.hpp"

#include <array>

#include "adapter/work_id.hpp"

namespace sluice::adapter {
namespace {

constexpr std::uint32_t kLongestChain = 32;

int post(ibv_qp* queue, ibv_recv_wr* first, ibv_recv_wr** refused) {
  return ibv_post_recv(queue, first, refused);
}

int post(ibv_srq* queue, ibv_recv_wr* first, ibv_recv_wr** refused) {
  return ibv_post_srq_recv(queue, first, refused);
}

}  // namespace

ReceiveQueue::~ReceiveQueue() {
  while (!posted_.empty()) release(posted_.front());
}

Status ReceiveQueue::fill(Destination destination, std::uint32_t depth) {
  while (posted_count_ < depth) {
    if (!bank_.has_free()) {
      if (Status grown = bank_.grow(); !grown) return grown;
    }
    if (Status posted = post_chain(destination, depth - posted_count_); !posted) return posted;
  }
  return {};
}

Status ReceiveQueue::post_chain(Destination destination, std::uint32_t most) {
  std::array<ibv_recv_wr, kLongestChain> requests;
  std::array<ibv_sge, kLongestChain> pieces;
  std::uint32_t count = 0;
  do {
    MessageBuffer& buffer = bank_.take();
    buffer.queue = this;
    buffer.generation &= WorkId::kGenerationMask;
    posted_.push_back(buffer);
    pieces[count] = {reinterpret_cast<std::uintptr_t>(buffer.data), wire::kMessageBytes,
                     buffer.key};
    requests[count] = {WorkId{WorkId::Kind::receive, buffer.generation, buffer.index}.pack(),
                       requests.data() + count + 1, &pieces[count], 1};
  } while (++count < std::min(most, kLongestChain) && bank_.has_free());
  requests[count - 1].next = nullptr;
  posted_count_ += count;

  ibv_recv_wr* refused = nullptr;
  const int code =
      std::visit([&](auto* queue) { return post(queue, requests.data(), &refused); }, destination);
  if (code == 0) return {};
  return failure(Errc::io, "the adapter refused a receive buffer (code {})", code);
}

}  // namespace sluice::adapter
