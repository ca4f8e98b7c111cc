#include "link/bulk_write.hpp"

#include "test/support/property.hpp"

namespace sluice::link {
namespace {

struct PlainWrite final : BulkWrite {
  PlainWrite(std::span<const ibv_sge> from, std::vector<wire::RemoteRange> to)
      : BulkWrite{from, std::move(to), std::nullopt} {}
  void on_retired() override {}
};

// Addresses and keys byte by byte, to compare what was meant with what was cut.
using Places = std::vector<std::pair<std::uint64_t, std::uint32_t>>;

void add_places(Places& places, std::uint64_t address, std::uint32_t bytes, std::uint32_t key) {
  for (std::uint32_t i = 0; i < bytes; ++i) places.emplace_back(address + i, key);
}

TEST(BulkWrite, EveryByteGoesOnceToItsPlaceUnderItsOwnKeysAndWithinTheLimits) {
  test::check_property([] {
    const auto total = *rc::gen::inRange<std::uint32_t>(1, 500);
    const auto scatter = [&](Places& places, auto&& add) {
      for (std::uint32_t left = total, key = 1; left > 0; ++key) {
        const std::uint32_t bytes = std::min(left, *rc::gen::inRange<std::uint32_t>(1, 60));
        add(std::uint64_t{key} << 20U, bytes, key);
        add_places(places, std::uint64_t{key} << 20U, bytes, key);
        left -= bytes;
      }
    };
    Places meant_from;
    Places meant_to;
    std::vector<ibv_sge> from;
    std::vector<wire::RemoteRange> to;
    scatter(meant_from, [&](auto... fields) { from.push_back({fields...}); });
    scatter(meant_to, [&](auto... fields) { to.push_back({fields...}); });
    const auto most_pieces = *rc::gen::inRange<std::uint32_t>(1, 17);
    const auto most_bytes = *rc::gen::inRange<std::uint32_t>(1, 200);

    Places cut_from;
    Places cut_to;
    for (PlainWrite write{from, to}; !write.written();) {
      WorkRequest request;
      write.cut(request, most_pieces, most_bytes);
      const auto count = static_cast<std::uint32_t>(request.verbs.num_sge);
      RC_ASSERT((count <= most_pieces && request.bulk_bytes <= most_bytes));
      for (const ibv_sge& piece : std::span{request.pieces}.first(count)) {
        RC_ASSERT(piece.length > 0U);
        add_places(cut_from, piece.addr, piece.length, piece.lkey);
      }
      add_places(cut_to, request.verbs.wr.rdma.remote_addr, request.bulk_bytes,
                 request.verbs.wr.rdma.rkey);
    }
    RC_ASSERT((cut_from == meant_from && cut_to == meant_to));
  });
}

}  // namespace
}  // namespace sluice::link
