#include "adapter/buffer_bank.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/assert.hpp"

namespace sluice::adapter {

Status BufferBank::grow() noexcept {
  return attempt([this] { return add_chunk(); });
}

Status BufferBank::add_chunk() {
  auto mapping = memory::Mapping::create(kChunkBytes, {.numa_node = domain_.device()->numa_node()});
  if (!mapping) return forward_failure(mapping);
  const memory::Span pages = mapping->span();
  auto registration =
      heap_.pin(domain_, memory::PinUse::messages, pages, memory::Access::local_write);
  if (!registration) return forward_failure(registration);

  std::size_t place = chunk_count_ == chunks_.size() ? chunk_count_ : 0;
  while (place < chunks_.size() && chunks_[place]) ++place;
  by_index_.resize(std::max(by_index_.size(), (place + 1) * kChunkBuffers));
  if (place == chunks_.size()) chunks_.emplace_back();
  chunks_[place] = std::make_unique<Chunk>(Chunk{std::move(*mapping), std::move(*registration)});
  Chunk& chunk = *chunks_[place];
  for (std::size_t i = 0; i < kChunkBuffers; ++i) {
    MessageBuffer& buffer = chunk.buffers[i];
    buffer.data = &pages[i * wire::kMessageBytes];
    buffer.index = static_cast<std::uint32_t>((place * kChunkBuffers) + i);
    buffer.whole = {reinterpret_cast<std::uintptr_t>(buffer.data), wire::kMessageBytes,
                    chunk.registration->region().lkey};
    by_index_[buffer.index] = &buffer;
  }
  ++chunk_count_;
  free_count_ += kChunkBuffers;
  first_free_ = std::min(first_free_, place);
  return {};
}

void BufferBank::trim(std::size_t kept_chunks) {
  for (std::size_t place = kept_chunks; place < chunks_.size(); ++place) {
    std::unique_ptr<Chunk>& chunk = chunks_[place];
    if (!chunk || std::exchange(chunk->touched, false) || chunk->free_mask != kAllFree) continue;
    for (const MessageBuffer& buffer : chunk->buffers) by_index_[buffer.index] = nullptr;
    chunk.reset();
    --chunk_count_;
    free_count_ -= kChunkBuffers;
  }
  find_first_free();
}

MessageBuffer& BufferBank::take() {
  SLUICE_ASSERT(has_free());
  Chunk& chunk = *chunks_[first_free_];
  MessageBuffer& buffer = chunk.buffers[static_cast<unsigned>(std::countr_zero(chunk.free_mask))];
  chunk.free_mask &= chunk.free_mask - 1;
  chunk.touched = true;
  --free_count_;
  ++takes_;
  find_first_free();
  return buffer;
}

void BufferBank::give(MessageBuffer& buffer) {
  const std::size_t place = buffer.index / kChunkBuffers;
  chunks_[place]->free_mask |= 1U << buffer.index % kChunkBuffers;
  first_free_ = std::min(first_free_, place);
  ++free_count_;
}

void BufferBank::find_first_free() {
  if (free_count_ == 0) first_free_ = chunks_.size();
  while (free_count_ > 0 && (!chunks_[first_free_] || chunks_[first_free_]->free_mask == 0)) {
    ++first_free_;
  }
}

}  // namespace sluice::adapter
