#include "memory/buffer_list.hpp"

#include <numeric>

#include "test/support/property.hpp"

namespace sluice::memory {
namespace {

TEST(Cursor, RunsCoverExactlyThePiecesAndSeekingFindsEveryByte) {
  test::check_property([](const std::vector<std::pair<std::uint8_t, bool>>& sizes_and_gaps) {
    std::vector<std::byte> memory(sizes_and_gaps.size() * 4);
    std::vector<const void*> buffers;
    std::vector<std::int64_t> sizes;
    std::vector<const std::byte*> meant;
    const std::byte* next = memory.data();
    for (const auto& [size, gap] : sizes_and_gaps) {
      next += gap ? 1 : 0;
      sizes.push_back(size % 4);
      buffers.push_back(size % 4 == 0 ? nullptr : next);
      for (int i = 0; i < size % 4; ++i) meant.push_back(next++);
    }

    std::vector<const std::byte*> seen;
    for (Cursor cursor{{buffers.data(), sizes.data(), meant.size()}}; seen.size() < meant.size();) {
      const Span run = cursor.peek_run(meant.size() - seen.size());
      RC_ASSERT((seen.empty() || seen.back() + 1 != run.data()));
      for (const std::byte& byte : run) seen.push_back(&byte);
      cursor.skip(run.size());
    }
    RC_ASSERT(seen == meant);

    Cursor cursor{{buffers.data(), sizes.data(), meant.size()}};
    for (std::size_t jumps = 0; jumps < meant.size(); ++jumps) {
      const auto offset = *rc::gen::inRange<std::size_t>(0, meant.size());
      cursor.seek(offset);
      RC_ASSERT(cursor.peek_run(1).data() == meant[offset]);
    }
  });
}

TEST(BufferList, AShortMessageFillsThePiecesInOrderAndNothingElse) {
  std::string memory = "........";
  const std::array<const void*, 4> buffers{&memory[5], nullptr, memory.data(), &memory[3]};
  const std::array<std::int64_t, 4> sizes{2, 0, 2, 1};
  const BufferList list{buffers.data(), sizes.data(), 5};

  list.scatter(std::as_bytes(std::span{"abc", 3}));
  EXPECT_EQ(memory, "c....ab.");

  std::string gathered(5, ' ');
  list.gather(std::as_writable_bytes(std::span{gathered}));
  EXPECT_EQ(gathered, "abc..");
}

TEST(BufferList, OneBufferIsCopiedExactlyAtEveryShortLength) {
  std::string letters(48, ' ');
  std::iota(letters.begin(), letters.end(), 'A');
  for (std::size_t bytes = 0; bytes <= letters.size(); ++bytes) {
    const std::string message = letters.substr(0, bytes);
    const std::string framed = "." + message + ".";

    std::string scattered(framed.size(), '.');
    BufferList{&scattered[1], bytes}.scatter(std::as_bytes(std::span{message}));
    EXPECT_EQ(scattered, framed);

    std::string gathered(framed.size(), '.');
    BufferList{message.data(), bytes}.gather(
        std::as_writable_bytes(std::span{gathered}).subspan(1));
    EXPECT_EQ(gathered, framed);
  }
}

}  // namespace
}  // namespace sluice::memory
