#include "adapter/buffer_bank.hpp"

#include <algorithm>
#include <utility>

namespace sluice::adapter {

Status BufferBank::grow() {
  auto mapping = memory::Mapping::create(kChunkBytes);
  if (!mapping) return forward_failure(mapping);
  const memory::Span pages = mapping->span();
  auto registration =
      heap_.pin(domain_, memory::PinUse::messages, pages, memory::Access::local_write);
  if (!registration) return forward_failure(registration);

  std::size_t place = chunk_count_ == chunks_.size() ? chunk_count_ : 0;
  while (place < chunks_.size() && chunks_[place]) ++place;
  if (place == chunks_.size()) chunks_.emplace_back();
  chunks_[place] = std::make_unique<Chunk>(Chunk{std::move(*mapping), std::move(*registration)});
  Chunk& chunk = *chunks_[place];
  for (std::size_t i = 0; i < kChunkBuffers; ++i) {
    chunk.buffers[i].data = &pages[i * wire::kMessageBytes];
    chunk.buffers[i].key = chunk.registration->region().lkey;
    chunk.buffers[i].index = static_cast<std::uint32_t>((place * kChunkBuffers) + i);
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
    chunk.reset();
    --chunk_count_;
    free_count_ -= kChunkBuffers;
  }
}

}  // namespace sluice::adapter
