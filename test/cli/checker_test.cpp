// The parts of sluice stress that make data and judge it.

#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <set>
#include <vector>

#include "cli/failure.hpp"
#include "cli/stress/histogram.hpp"
#include "cli/stress/job.hpp"
#include "cli/stress/layout.hpp"
#include "cli/stress/pattern.hpp"

namespace sluice::cli::stress {
namespace {

using Bytes = std::vector<std::byte>;

constexpr std::size_t kRequestLimit = 16368;

Bytes message_of(Pattern pattern, std::size_t size, std::uint64_t offset = 0) {
  Bytes bytes(size);
  pattern.fill(bytes, offset);
  return bytes;
}

TEST(Pattern, APartIsTheSameAsThatPartOfTheWhole) {
  const Pattern pattern{derive_key(1, 1)};
  const Bytes whole = message_of(pattern, 64);
  for (std::size_t offset = 0; offset < 20; ++offset) {
    for (std::size_t size = 0; size < 30; ++size) {
      const Bytes part = message_of(pattern, size, offset);
      ASSERT_TRUE(std::ranges::equal(part, std::span{whole}.subspan(offset, size)));
      ASSERT_EQ(pattern.first_mismatch(part, offset), std::nullopt);
    }
  }
}

TEST(Pattern, AnyFlippedBitIsFoundWhereItIs) {
  const Pattern pattern{derive_key(1, 2)};
  for (std::size_t offset = 0; offset < 8; ++offset) {
    for (std::size_t bit = 0; bit < std::size_t{8} * 29; ++bit) {
      Bytes bytes = message_of(pattern, 29, offset);
      bytes[bit / 8] ^= std::byte{1} << (bit % 8);
      ASSERT_EQ(pattern.first_mismatch(bytes, offset), bit / 8);
    }
  }
}

TEST(Pattern, DataFromAnotherOffsetIsCaught) {
  const Pattern pattern{derive_key(1, 3)};
  for (int power = 0; power < 40; ++power) {
    EXPECT_TRUE(pattern.first_mismatch(message_of(pattern, 8, std::uint64_t{1} << power), 0));
  }
}

TEST(Pattern, NoWordOfOneMessageOccursInAnother) {
  std::set<Bytes> words;
  for (std::uint64_t key = 0; key < 10; ++key) {
    const Job job{
        .key = key, .kind = Workload::read, .flow_bytes = 8 * kKiB, .message_bytes = kKiB};
    std::vector messages{job.request(), job.verdict(Role::client), job.verdict(Role::server)};
    for (std::uint64_t i = 0; i < job.flow_length(); ++i) messages.push_back(job.flow(i));
    for (const Message& message : messages) {
      for (std::uint64_t offset = 0; offset < kKiB; offset += 8) {
        ASSERT_TRUE(words.insert(message_of(message.pattern, 8, offset)).second);
      }
    }
  }
}

TEST(Layout, PiecesAddUpAndHaveGuardsOnBothSides) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const std::size_t size = seed * seed * 7 % 5000;
    const Layout layout{size, {.pieces = 1 + (seed % 70), .ragged = seed % 2 == 1}, seed};
    std::vector<Layout::Piece> pieces{layout.pieces().begin(), layout.pieces().end()};
    ASSERT_EQ(pieces.size(), 1 + (seed % 70));
    std::ranges::sort(pieces, {}, &Layout::Piece::position);

    std::size_t total = 0;
    std::size_t end = 0;
    for (const Layout::Piece& piece : pieces) {
      ASSERT_GT(piece.position, end);
      end = piece.position + piece.size;
      total += piece.size;
    }
    ASSERT_GT(layout.block_size(), end);
    ASSERT_EQ(total, size);
  }
}

// The receive has room for 300 bytes, and the message is 200 long.
TEST(Layout, AChangeToAnyByteOfTheBlockIsCaught) {
  const Pattern pattern{derive_key(1, 4)};
  const Layout layout{300, {.pieces = 9, .ragged = true}, 5};
  Bytes received(layout.block_size(), kGuard);
  std::size_t offset = 0;
  for (const Layout::Piece& piece : layout.pieces()) {
    const std::size_t size = std::min(piece.size, 200 - offset);
    pattern.fill(std::span{received}.subspan(piece.position, size), offset);
    offset += size;
  }
  const auto is_right = [&](Bytes block) {
    const bool message_right = !layout.check(block, pattern, 200);
    layout.erase(block, 200);
    return message_right && !first_non_guard(block);
  };

  EXPECT_TRUE(is_right(received));
  for (std::size_t i = 0; i < received.size(); ++i) {
    Bytes damaged = received;
    damaged[i] ^= std::byte{0x10};
    ASSERT_FALSE(is_right(damaged)) << i;
  }
}

Bytes request_of(const Job& job) {
  Bytes request = message_of(job.request().pattern, job.request_bytes);
  job.write_header(request);
  return request;
}

TEST(Job, TheServerLearnsTheSameFlowFromTheRequest) {
  for (std::uint64_t key = 0; key < 300; ++key) {
    const Job sent = draw_job(Settings{}, Workload::mixed, key, kRequestLimit);
    const Job heard = Job::from_request(request_of(sent));
    ASSERT_LE(sent.request_bytes, kRequestLimit);
    ASSERT_EQ(heard.kind, sent.kind);
    ASSERT_EQ(heard.reply_bytes, sent.reply_bytes);

    std::uint64_t data_bytes = 0;
    for (std::uint64_t i = 1; i < heard.flow_length(); ++i) {
      ASSERT_EQ(heard.flow(i).size, sent.flow(i).size);
      data_bytes += heard.flow(i).size;
    }
    ASSERT_EQ(data_bytes, sent.flow_bytes);
  }
}

TEST(Job, ADamagedOrShortenedRequestIsRefused) {
  const Bytes request = request_of({.key = 9, .request_bytes = 100});
  for (std::size_t i = 0; i < request.size(); ++i) {
    Bytes damaged = request;
    damaged[i] ^= std::byte{1};
    EXPECT_THROW(Job::from_request(damaged), Failure) << i;
    EXPECT_THROW(Job::from_request(std::span{request}.first(i)), Failure) << i;
  }
}

TEST(Job, TheMixReachesTheAwkwardSizes) {
  std::set<std::uint64_t> sizes;
  for (std::uint64_t key = 0; key < 5000; ++key) {
    const Job job = draw_job(Settings{}, Workload::mixed, key, kRequestLimit);
    if (job.kind != Workload::request) sizes.insert(job.flow(1).size);
  }
  for (const std::uint64_t size : {0U, 1U, 8193U, 16367U, 16368U, 16369U, 262144U}) {
    EXPECT_TRUE(sizes.contains(size)) << size;
  }
}

TEST(Histogram, PercentilesAreWithinTwoPercent) {
  const auto histogram = std::make_unique<Histogram>();
  EXPECT_EQ(histogram->percentile(50), Duration{0});
  for (int i = 1; i <= 1000; ++i) histogram->record(std::chrono::microseconds{i});
  for (const double percent : {1, 50, 90, 99, 100}) {
    EXPECT_NEAR(to_microseconds(histogram->percentile(percent)), percent * 10, percent * 0.2);
  }
  histogram->record(Duration::max());
  EXPECT_GT(histogram->percentile(100), Duration::max() / 50 * 49);
}

}  // namespace
}  // namespace sluice::cli::stress
