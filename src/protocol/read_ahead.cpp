#include "protocol/read_ahead.hpp"

#include <algorithm>
#include <new>

#include "session/session.hpp"

namespace sluice::protocol {

bool ReadAhead::is_worthwhile(const EngineContext& shared, const session::Session& session,
                              const Operation& receive, std::size_t bytes) {
  if (!session.has_receipts() || !session.flows() || shared.reads_ahead == kMostAtOnce)
    return false;
  const std::size_t most = std::min(shared.longest_copy(), receive.posting.buffers.bytes());
  if (bytes <= wire::kEagerBytes || bytes > most) return false;
  // Through a window, such memory needs neither a copy nor a registration.
  return !session.link()->adapter().domain()->uses_windows() ||
         !shared.heap.is_lasting(memory::Cursor{receive.posting.buffers}.peek_run(bytes));
}

ReadAhead::ReadAhead(EngineContext& shared, std::size_t bytes)
    : shared_{shared}, bytes_{bytes}, block_{shared.heap.allocate(bytes)} {
  if (!block_) throw std::bad_alloc{};
  ++shared_.reads_ahead;
  ++shared_.runtime.counters[Counter::reads_ahead];
}

ReadAhead::~ReadAhead() { --shared_.reads_ahead; }

void ReadAhead::run() noexcept {
  receive_.value().scatter({block_.get(), bytes_});
  shared_.heap.count_copy(bytes_);
}

}  // namespace sluice::protocol
