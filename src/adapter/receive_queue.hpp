#pragma once

#include <cstdint>
#include <variant>

#include "adapter/buffer_bank.hpp"

namespace sluice::adapter {

// The buffers posted to one queue pair or one shared receive queue. It keeps its own record of
// them, because a destroyed queue gives no completion for each. Destroy the queue first.
class ReceiveQueue : Immovable {
 public:
  using Destination = std::variant<ibv_qp*, ibv_srq*>;

  explicit ReceiveQueue(BufferBank& bank) : bank_{bank} {}
  ~ReceiveQueue();

  [[nodiscard]] std::uint32_t posted() const { return posted_count_; }

  // Errc::no_memory leaves it partly filled and sound; any other error is the queue's end.
  [[gnu::noinline]] Status fill(Destination destination, std::uint32_t depth);

  void release(MessageBuffer& buffer) {
    buffer.posted_hook.unlink();
    buffer.queue = nullptr;
    --posted_count_;
    bank_.give(buffer);
  }

 private:
  Status post_chain(Destination destination, std::uint32_t most);

  BufferBank& bank_;
  List<MessageBuffer, &MessageBuffer::posted_hook> posted_;
  std::uint32_t posted_count_ = 0;
};

}  // namespace sluice::adapter
