#include "test/simulation/buffer.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <numeric>

#include "memory/mapping.hpp"
#include "test/simulation/random.hpp"
#include "wire/bytes.hpp"

namespace sluice::simulation {
namespace {

constexpr int kBlank = 0xa5;
constexpr std::size_t kTailBytes = 16;
constexpr std::size_t kNoiseBytes = 262'139;  // A prime, so that no misplaced block looks right.

// At most `most` bytes of a message, from `offset` on.
wire::Bytes message_part(std::size_t number, std::size_t offset, std::size_t most) {
  static const std::vector<std::byte> kNoise = [] {
    Random random{1};
    std::vector<std::byte> noise(kNoiseBytes);
    for (std::byte& byte : noise) byte = static_cast<std::byte>(random.next());
    return noise;
  }();
  const wire::Bytes rest = std::span{kNoise}.subspan((number * 7919 + offset) % kNoiseBytes);
  return rest.first(std::min(most, rest.size()));
}

// Aligned to a page, or what a range pins would differ from run to run.
std::shared_ptr<std::byte> allocate(Layout::Memory where, std::size_t bytes, memory::Heap& heap) {
  if (where == Layout::Memory::pooled) return heap.allocate(bytes);
  if (where == Layout::Memory::plain) {
    void* pages = nullptr;
    if (posix_memalign(&pages, memory::page_bytes(), bytes) != 0) throw std::bad_alloc{};
    return {static_cast<std::byte*>(pages), std::free};
  }
  const auto mapping = std::make_shared<memory::Mapping>(memory::Mapping::create(bytes).value());
  return {mapping, mapping->span().data()};
}

}  // namespace

Layout Layout::in(Memory where) const {
  Layout moved = *this;
  moved.memory = where;
  return moved;
}

std::size_t Layout::bytes() const { return std::reduce(pieces.begin(), pieces.end()); }

Buffer::Buffer(const Layout& layout, memory::Heap& heap)
    : read_only_{layout.memory == Layout::Memory::read_only}, bytes_{layout.bytes()} {
  const std::size_t total =
      layout.lead_bytes + bytes_ + (layout.pieces.size() * layout.gap_bytes) + kTailBytes;
  memory_ = allocate(layout.memory, total, heap);
  whole_ = {memory_.get(), total};
  std::memset(whole_.data(), kBlank, total);
  std::size_t offset = layout.lead_bytes;
  for (const std::size_t piece : layout.pieces) {
    starts_.push_back(&whole_[offset]);
    sizes_.push_back(static_cast<std::int64_t>(piece));
    offset += piece + layout.gap_bytes;
  }
}

Buffer::~Buffer() {
  if (read_only_) return;
  explicit_bzero(whole_.data(), whole_.size());
}

memory::BufferList Buffer::list() const {
  if (starts_.size() == 1) return {starts_.front(), bytes_};
  return {starts_.data(), sizes_.data(), bytes_};
}

void Buffer::write_message(std::size_t number) {
  memory::Cursor cursor{list()};
  for (std::size_t offset = 0; offset < bytes_;) {
    const wire::Bytes part = message_part(number, offset, bytes_ - offset);
    cursor.write(part);
    offset += part.size();
  }
  if (read_only_) mprotect(whole_.data(), whole_.size(), PROT_READ);
}

// It walks the pieces itself, so that a fault in the engine's cursor cannot hide.
bool Buffer::holds_message(std::size_t number, std::size_t bytes) const {
  std::size_t offset = 0;
  for (std::size_t index = 0; offset < bytes; ++index) {
    wire::Bytes piece = list().piece(index);
    for (piece = piece.first(std::min(piece.size(), bytes - offset)); !piece.empty();) {
      const wire::Bytes part = message_part(number, offset, piece.size());
      if (std::memcmp(piece.data(), part.data(), part.size()) != 0) return false;
      piece = piece.subspan(part.size());
      offset += part.size();
    }
  }
  return true;
}

std::uint64_t Buffer::fingerprint(std::size_t bytes) const {
  std::uint64_t front = 0;
  memory::Cursor{list()}.read(
      std::as_writable_bytes(std::span{&front, 1}).first(std::min(bytes, sizeof front)));
  return front;
}

void Buffer::for_each_outside(std::size_t bytes, const Visit& visit) const {
  std::byte* from = whole_.data();
  for (std::size_t index = 0; bytes > 0 && index < starts_.size(); ++index) {
    const memory::Span piece = list().piece(index);
    if (piece.data() > from) visit({from, piece.data()});
    const std::size_t used = std::min(bytes, piece.size());
    from = piece.data() + used;
    bytes -= used;
  }
  visit({from, whole_.data() + whole_.size()});
}

bool Buffer::untouched_outside(std::size_t bytes) const {
  bool untouched = true;
  for_each_outside(bytes, [&](memory::Span span) {
    untouched = untouched && span.front() == std::byte{kBlank} &&
                std::memcmp(span.data(), span.data() + 1, span.size() - 1) == 0;
  });
  return untouched;
}

}  // namespace sluice::simulation
