// A caller's message in memory, and a position in it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace sluice::memory {

using Span = std::span<std::byte>;

inline std::uintptr_t address_of(Span span) {
  return reinterpret_cast<std::uintptr_t>(span.data());
}

// One buffer, or the two arrays of a list, which the caller keeps valid. A send's memory is never
// written, and may be read-only.
class BufferList {
 public:
  BufferList() = default;
  BufferList(const void* buffer, std::size_t bytes) : single_{buffer}, bytes_{bytes} {}
  BufferList(const void* const* buffers, const std::int64_t* sizes, std::size_t total_bytes)
      : buffers_{buffers}, sizes_{sizes}, bytes_{total_bytes} {}

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  // Only for pieces up to the last that has bytes.
  [[nodiscard]] Span piece(std::size_t index) const {
    if (buffers_ == nullptr) return span_of(single_, bytes_);
    return span_of(buffers_[index], static_cast<std::size_t>(sizes_[index]));
  }

  // The whole message to `to`, and the whole of `from` to the front of the message.
  void gather(Span to) const;
  void scatter(std::span<const std::byte> from) const;

 private:
  static Span span_of(const void* buffer, std::size_t bytes) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast)
    return {static_cast<std::byte*>(const_cast<void*>(buffer)), bytes};
  }

  static void copy(std::span<const std::byte> from, std::byte* to);
  void scatter_pieces(std::span<const std::byte> from) const;

  const void* single_ = nullptr;
  const void* const* buffers_ = nullptr;
  const std::int64_t* sizes_ = nullptr;
  std::size_t bytes_ = 0;
};

// Moves through a list. No call may reach past the list's last byte.
class Cursor {
 public:
  Cursor() = default;
  explicit Cursor(const BufferList& list) : list_{list}, left_{list.bytes()} {}

  // The next contiguous bytes, at least 1 and at most `most`. Adjacent pieces count as one.
  [[nodiscard]] Span peek_run(std::size_t most) const;

  void skip(std::size_t bytes);
  // To an offset in the message. The cost goes with the distance, either way.
  void seek(std::size_t offset);
  void read(Span to);
  void write(std::span<const std::byte> from);

 private:
  Span take_piece(std::size_t most);

  BufferList list_;
  std::size_t left_ = 0;
  std::size_t index_ = 0;
  std::size_t offset_ = 0;
};

// For a few words a call costs more than the copy, so they go as two moves that may overlap.
inline void BufferList::copy(std::span<const std::byte> from, std::byte* to) {
  const auto copy_both_ends = [&](std::size_t bytes) {
    std::memcpy(to, from.data(), bytes);
    std::memcpy(to + from.size() - bytes, from.last(bytes).data(), bytes);
  };
  if (from.size() >= 8 && from.size() <= 16) [[likely]] {
    copy_both_ends(8);
  } else if (from.size() > 16 && from.size() <= 32) {
    copy_both_ends(16);
  } else if (!from.empty()) {
    std::memcpy(to, from.data(), from.size());
  }
}

inline void BufferList::gather(Span to) const {
  if (buffers_ != nullptr) [[unlikely]] {
    Cursor{*this}.read(to.first(bytes_));
  } else {
    copy(piece(0), to.data());
  }
}

inline void BufferList::scatter(std::span<const std::byte> from) const {
  if (buffers_ != nullptr) [[unlikely]] {
    scatter_pieces(from);
  } else {
    copy(from, piece(0).data());
  }
}

}  // namespace sluice::memory
