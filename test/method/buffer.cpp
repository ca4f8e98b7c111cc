#include "test/method/buffer.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <stdexcept>

namespace sluice::api_test {
namespace {

constexpr int kGuard = 0xa5;
constexpr std::size_t kGuardBytes = 13;  // So that pieces have every alignment.

// Messages are cut from this ring. Its length is prime, so no misplaced block lands on its like.
// NOLINTNEXTLINE(cert-err58-cpp): made once, before the forks.
const std::vector<std::byte> kNoise = [] {
  std::vector<std::byte> noise(250'007);
  std::minstd_rand random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::ranges::generate(noise, [&] { return static_cast<std::byte>(random() >> 8U); });
  return noise;
}();

// The message's bytes from `offset` on, as many of `most` as lie together.
std::span<const std::byte> contents(const Message& message, std::size_t offset, std::size_t most) {
  const std::size_t start =
      (static_cast<std::uint32_t>(message.tag) * 7919UL) + (message.serial * 104'729);
  const auto rest = std::span{kNoise}.subspan((start + offset) % kNoise.size());
  return rest.first(std::min(most, rest.size()));
}

bool is_erased(const std::byte* begin, const std::byte* end) {
  return begin == end || (*begin == std::byte{kGuard} &&
                          std::memcmp(begin, begin + 1, static_cast<size_t>(end - begin - 1)) == 0);
}

void* allocate(const Message& message, std::size_t bytes) {
  if (message.memory == Memory::heap) return new std::byte[bytes];
  void* const memory =
      message.memory == Memory::from_bmi
          ? BMI_memalloc(message.peer, static_cast<bmi_size_t>(bytes), BMI_SEND)
          : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == nullptr || memory == MAP_FAILED) throw std::runtime_error{"allocation failed"};
  return memory;
}

}  // namespace

bool is_part_of(const Message& message, std::span<const std::byte> bytes, std::size_t offset) {
  while (!bytes.empty()) {
    const auto right = contents(message, offset, bytes.size());
    if (std::memcmp(bytes.data(), right.data(), right.size()) != 0) return false;
    offset += right.size();
    bytes = bytes.subspan(right.size());
  }
  return true;
}

Buffer::Buffer(const Message& message) : message_{message} {
  const Cut cut = message.cut.is_list() ? message.cut : Cut{message.room};
  for (std::size_t left = message.room; left > 0 || sizes_.empty();) {
    const std::size_t length = std::min(left, sizes_.size() % 2 == 0 ? cut.first : cut.second);
    sizes_.push_back(static_cast<bmi_size_t>(length));
    left -= length;
  }
  const std::size_t bytes = message.room + ((sizes_.size() + 1) * kGuardBytes);
  whole_ = {static_cast<std::byte*>(allocate(message, bytes)), bytes};
  std::byte* next = whole_.data() + kGuardBytes;
  for (const bmi_size_t size : sizes_) {
    pieces_.push_back(next);
    next += size + bmi_size_t{kGuardBytes};
  }
  erase();
}

Buffer::~Buffer() {
  if (message_.memory == Memory::heap) {
    delete[] whole_.data();
  } else if (message_.memory == Memory::from_bmi) {
    BMI_memfree(message_.peer, whole_.data(), static_cast<bmi_size_t>(whole_.size()), BMI_SEND);
  } else {
    munmap(whole_.data(), whole_.size());
  }
}

std::span<std::byte> Buffer::piece(std::size_t index) const {
  return {static_cast<std::byte*>(pieces_[index]), static_cast<std::size_t>(sizes_[index])};
}

void Buffer::erase() { std::memset(whole_.data(), kGuard, whole_.size()); }

void Buffer::write_message() {
  for (std::size_t i = 0, offset = 0; i < pieces_.size(); ++i) {
    for (std::span<std::byte> rest = piece(i); !rest.empty();) {
      const auto part = contents(message_, offset, rest.size());
      std::memcpy(rest.data(), part.data(), part.size());
      offset += part.size();
      rest = rest.subspan(part.size());
    }
  }
  if (message_.memory == Memory::read_only) mprotect(whole_.data(), whole_.size(), PROT_READ);
}

bool Buffer::holds_message() const {
  for (std::size_t i = 0, offset = 0; i < pieces_.size(); ++i) {
    const auto used = piece(i).first(std::min(piece(i).size(), message_.bytes - offset));
    if (!is_part_of(message_, used, offset)) return false;
    offset += used.size();
  }
  return true;
}

bool Buffer::is_untouched_after(std::size_t bytes) const {
  const std::byte* gap = whole_.data();
  for (std::size_t i = 0; i < pieces_.size(); ++i) {
    if (!is_erased(gap, piece(i).data())) return false;
    const std::size_t used = std::min(piece(i).size(), bytes);
    gap = piece(i).data() + used;
    bytes -= used;
  }
  return is_erased(gap, whole_.data() + whole_.size());
}

}  // namespace sluice::api_test
