#include "protocol/gaps.hpp"

#include <vector>

#include "test/support/property.hpp"

namespace sluice::protocol {
namespace {

// Against a map of single bytes.
void take_and_put_back() {
  const auto bytes = *rc::gen::inRange<std::size_t>(1, 60);
  Gaps gaps{bytes};
  std::vector<bool> missing(bytes, true);
  std::vector<Extent> taken;
  const auto mark = [&](Extent part, bool value) {
    std::fill_n(missing.begin() + static_cast<long>(part.offset), part.bytes, value);
  };
  for (int step = 0; step < 100; ++step) {
    const auto first = std::ranges::find(missing, true);
    RC_ASSERT(gaps.empty() == (first == missing.end()));
    if (!gaps.empty()) {
      const Extent run{static_cast<std::size_t>(first - missing.begin()),
                       static_cast<std::size_t>(std::find(first, missing.end(), false) - first)};
      RC_ASSERT(gaps.first() == run);
      const auto skipped = *rc::gen::inRange<std::size_t>(0, run.bytes);
      taken.push_back(
          {run.offset + skipped, 1 + *rc::gen::inRange<std::size_t>(0, run.bytes - skipped)});
      gaps.take(taken.back());
      mark(taken.back(), false);
    }
    if (!gaps.empty() && *rc::gen::arbitrary<bool>()) continue;
    const auto lost = taken.begin() + *rc::gen::inRange<long>(0, std::ssize(taken));
    gaps.put_back(*lost);
    mark(*lost, true);
    taken.erase(lost);
  }
}

TEST(Gaps, TheFirstIsTheWholeRunAtTheLowestMissingByte) { test::check_property(take_and_put_back); }

}  // namespace
}  // namespace sluice::protocol
