#include "protocol/early_copy.hpp"

namespace sluice::protocol {

bool EarlyCopy::is_worthwhile(const EngineContext& shared, const memory::BufferList& message) {
  return shared.early_copies < kMostAtOnce && message.bytes() <= shared.longest_copy() &&
         !shared.heap.is_lasting(memory::Cursor{message}.peek_run(message.bytes()));
}

EarlyCopy::EarlyCopy(EngineContext& shared, const memory::BufferList& message)
    : shared_{shared}, original_{message}, bytes_{message.bytes()} {
  ++shared_.early_copies;
}

EarlyCopy::~EarlyCopy() { --shared_.early_copies; }

void EarlyCopy::run() noexcept {
  static_cast<void>(attempt([&] {
    memory::Block block = shared_.heap.allocate(bytes_);
    if (!block) return;
    original_.value().gather({block.get(), bytes_});
    shared_.heap.count_copy(bytes_);
    block_ = std::move(block);
  }));
}

std::optional<memory::BufferList> EarlyCopy::message() const {
  if (reads_original() || !block_) return std::nullopt;
  return memory::BufferList{block_.get(), bytes_};
}

}  // namespace sluice::protocol
