#include "base/log.hpp"

#include <exception>

namespace sluice {
namespace {

constexpr unsigned kLinesPerBurst = 10;
constexpr Duration kBurstLength = std::chrono::seconds{10};

}  // namespace

void Log::write_limited(LogLevel level, fmt::string_view pattern,
                        fmt::format_args arguments) noexcept try {
  const std::scoped_lock lock{mutex_};
  Burst& burst = bursts_[pattern.data()];
  if (const Instant now = clock_.now(); now - burst.start >= kBurstLength) {
    burst.start = now;
    burst.written = 0;
  }
  if (burst.written == kLinesPerBurst && !shows(LogLevel::debug)) {
    ++burst.dropped;
    return;
  }
  ++burst.written;
  std::string line = format_text(pattern, arguments);
  if (const unsigned dropped = std::exchange(burst.dropped, 0); dropped > 0) {
    line += text(" ({} lines like this were left out)", dropped);
  }
  sink_(level, line);
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): no memory even for a line.
}

}  // namespace sluice
