#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/list.hpp"
#include "memory/heap.hpp"
#include "wire/message.hpp"

namespace sluice::adapter {

class ReceiveQueue;

struct MessageBuffer {
  std::byte* data = nullptr;
  std::uint32_t key = 0;
  std::uint32_t index = 0;

  // While it is posted as a receive.
  ReceiveQueue* queue = nullptr;
  std::uint32_t generation = 0;
  ListHook posted_hook;
};

// Registered buffers of one message each. The lowest free one is handed out first, so that a bank
// which has grown under load can give its upper chunks back.
class BufferBank : Immovable {
 public:
  static constexpr std::size_t kChunkBuffers = 8;
  static constexpr std::size_t kChunkBytes = kChunkBuffers * wire::kMessageBytes;

  BufferBank(memory::Heap& heap, const memory::Domain& domain) : heap_{heap}, domain_{domain} {}

  Status grow();
  // Frees the chunks, but for the first few, that nobody has used since the last call.
  void trim(std::size_t kept_chunks);

  [[nodiscard]] bool has_free() const { return free_count_ > 0; }
  [[nodiscard]] std::size_t free_count() const { return free_count_; }
  [[nodiscard]] std::size_t bytes() const { return chunk_count_ * kChunkBytes; }

  // There must be a free one.
  MessageBuffer& take() {
    while (!chunks_[first_free_] || chunks_[first_free_]->free_mask == 0) ++first_free_;
    Chunk& chunk = *chunks_[first_free_];
    MessageBuffer& buffer = chunk.buffers[static_cast<unsigned>(std::countr_zero(chunk.free_mask))];
    chunk.free_mask &= chunk.free_mask - 1;
    chunk.touched = true;
    --free_count_;
    buffer.generation = ++takes_;
    return buffer;
  }

  void give(MessageBuffer& buffer) {
    const std::size_t place = buffer.index / kChunkBuffers;
    chunks_[place]->free_mask |= 1U << buffer.index % kChunkBuffers;
    first_free_ = std::min(first_free_, place);
    ++free_count_;
  }

  [[nodiscard]] MessageBuffer* find(std::uint32_t index) const {
    const std::size_t place = index / kChunkBuffers;
    if (place >= chunks_.size() || !chunks_[place]) return nullptr;
    return &chunks_[place]->buffers[index % kChunkBuffers];
  }

 private:
  static constexpr unsigned kAllFree = (1U << kChunkBuffers) - 1;

  struct Chunk {
    memory::Mapping mapping;
    std::shared_ptr<memory::Registration> registration;
    std::array<MessageBuffer, kChunkBuffers> buffers{};
    unsigned free_mask = kAllFree;
    bool touched = true;
  };

  memory::Heap& heap_;
  const memory::Domain& domain_;
  std::vector<std::unique_ptr<Chunk>> chunks_;
  std::size_t chunk_count_ = 0;
  std::size_t first_free_ = 0;  // No chunk below it has a free buffer.
  std::size_t free_count_ = 0;
  std::uint32_t takes_ = 0;
};

}  // namespace sluice::adapter
