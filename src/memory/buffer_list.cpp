#include "memory/buffer_list.hpp"

#include <utility>

#include "base/assert.hpp"

namespace sluice::memory {

void BufferList::scatter_pieces(std::span<const std::byte> from) const {
  Cursor{*this}.write(from);
}

Span Cursor::take_piece(std::size_t most) {
  SLUICE_ASSERT(most > 0 && most <= left_);
  while (offset_ == list_.piece(index_).size()) {
    ++index_;
    offset_ = 0;
  }
  const Span rest = list_.piece(index_).subspan(offset_);
  const Span taken = rest.first(std::min(most, rest.size()));
  offset_ += taken.size();
  left_ -= taken.size();
  return taken;
}

Span Cursor::peek_run(std::size_t most) const {
  Cursor ahead = *this;
  Span run = ahead.take_piece(most);
  while (run.size() < most) {
    const Span next = ahead.take_piece(most - run.size());
    if (next.data() != run.data() + run.size()) break;
    run = {run.data(), run.size() + next.size()};
  }
  return run;
}

void Cursor::skip(std::size_t bytes) {
  while (bytes > 0) bytes -= take_piece(bytes).size();
}

void Cursor::seek(std::size_t offset) {
  while (list_.bytes() - left_ > offset) {
    left_ += std::exchange(offset_, 0);
    if (index_ > 0) offset_ = list_.piece(--index_).size();
  }
  skip(offset - (list_.bytes() - left_));
}

void Cursor::read(Span to) {
  while (!to.empty()) {
    const Span piece = take_piece(to.size());
    std::memcpy(to.data(), piece.data(), piece.size());
    to = to.subspan(piece.size());
  }
}

void Cursor::write(std::span<const std::byte> from) {
  while (!from.empty()) {
    const Span piece = take_piece(from.size());
    std::memcpy(piece.data(), from.data(), piece.size());
    from = from.subspan(piece.size());
  }
}

}  // namespace sluice::memory
