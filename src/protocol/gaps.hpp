#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <cstddef>

#include "base/assert.hpp"

namespace sluice::protocol {

struct Extent {
  [[nodiscard]] std::size_t end() const { return offset + bytes; }
  bool operator==(const Extent&) const = default;

  std::size_t offset;
  std::size_t bytes;
};

// The parts of a message that have not arrived and are not granted. Unlike in an interval set,
// putting one back never allocates, since that follows the loss of a link and must not fail.
class Gaps {
 public:
  explicit Gaps(std::size_t bytes) : gaps_{{0, bytes}} {}

  [[nodiscard]] bool empty() const { return gaps_.empty(); }
  [[nodiscard]] Extent first() const { return gaps_.front(); }

  // It lies within one gap. If this throws, nothing has changed.
  void take(Extent part) {
    gaps_.reserve(gaps_.size() + taken_ + 2);
    auto gap = std::ranges::upper_bound(gaps_, part.offset, {}, &Extent::end);
    SLUICE_ASSERT(gap != gaps_.end() && gap->offset <= part.offset && part.end() <= gap->end());
    const Extent before{gap->offset, part.offset - gap->offset};
    const Extent after{part.end(), gap->end() - part.end()};
    gap = gaps_.erase(gap);
    if (after.bytes > 0) gap = gaps_.insert(gap, after);
    if (before.bytes > 0) gaps_.insert(gap, before);
    ++taken_;
  }

  // One of these two follows each take().
  void on_filled() { --taken_; }
  void put_back(Extent part) {
    --taken_;
    auto next = std::ranges::upper_bound(gaps_, part.offset, {}, &Extent::offset);
    if (next != gaps_.end() && next->offset == part.end()) {
      part.bytes += next->bytes;
      next = gaps_.erase(next);
    }
    if (next != gaps_.begin() && std::prev(next)->end() == part.offset) {
      std::prev(next)->bytes += part.bytes;
    } else {
      gaps_.insert(next, part);
    }
  }

 private:
  boost::container::small_vector<Extent, 4> gaps_;  // In order, and never adjacent.
  std::size_t taken_ = 0;
};

}  // namespace sluice::protocol
