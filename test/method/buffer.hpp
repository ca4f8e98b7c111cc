// Messages with known contents, in memory that shows any stray write.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "bmi.h"

namespace sluice::api_test {

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;
inline constexpr std::size_t kEagerLimit = 16368;

// A list's pieces have these two lengths in turn. With neither, the plain call is used.
struct Cut {
  std::size_t first = 0;
  std::size_t second = 0;

  [[nodiscard]] bool is_list() const { return first + second > 0; }
};

enum class Memory : std::uint8_t { heap, mapped, read_only, from_bmi };

// Both ends describe a message; its bytes follow from the tag and the serial number.
struct Message {
  bmi_msg_tag_t tag = 1;
  std::size_t bytes = 100;
  std::size_t serial = 0;
  Cut cut{};
  Memory memory = Memory::heap;
  std::size_t room = bytes;  // Of a receive.
  BMI_addr_t peer = 0;       // If not the node's usual one.
};

// Whether `bytes` are those of the message, from `offset` on.
bool is_part_of(const Message& message, std::span<const std::byte> bytes, std::size_t offset = 0);

// The pieces of a message's room, with guard bytes around each.
class Buffer {
 public:
  explicit Buffer(const Message& message);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  void write_message();
  void erase();
  [[nodiscard]] bool holds_message() const;
  // Whether the guards are whole, and the room beyond its first `bytes` is still erased.
  [[nodiscard]] bool is_untouched_after(std::size_t bytes) const;

  [[nodiscard]] void* const* pieces() const { return pieces_.data(); }
  [[nodiscard]] const bmi_size_t* sizes() const { return sizes_.data(); }
  [[nodiscard]] int count() const { return static_cast<int>(pieces_.size()); }

 private:
  [[nodiscard]] std::span<std::byte> piece(std::size_t index) const;

  Message message_;
  std::span<std::byte> whole_;
  std::vector<void*> pieces_;
  std::vector<bmi_size_t> sizes_;
};

}  // namespace sluice::api_test
