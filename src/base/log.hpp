#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string_view>
#include <utility>

#include "base/clock.hpp"
#include "base/text.hpp"

namespace sluice {

enum class LogLevel : std::uint8_t { off, error, warning, info, debug };

// Thread-safe. Each place that logs may write a few lines in a burst; the rest are counted.
class Log : Immovable {
 public:
  using Sink = std::function<void(LogLevel, std::string_view line)>;

  Log(const Clock& clock, LogLevel level, Sink sink)
      : clock_{clock}, level_{level}, sink_{std::move(sink)} {}

  [[nodiscard]] bool shows(LogLevel level) const {
    return level <= level_.load(std::memory_order_relaxed);
  }
  void set_level(LogLevel level) { level_ = level; }

  template <typename... Args>
  void write(LogLevel level, fmt::format_string<Args...> pattern, Args&&... arguments) {
    if (shows(level)) write_limited(level, view_of(pattern), fmt::make_format_args(arguments...));
  }

 private:
  struct Burst {
    Instant start;
    unsigned written = 0;
    unsigned dropped = 0;
  };

  [[gnu::cold]] void write_limited(LogLevel level, fmt::string_view pattern,
                                   fmt::format_args arguments) noexcept;

  const Clock& clock_;
  std::atomic<LogLevel> level_;
  Sink sink_;
  std::mutex mutex_;
  std::map<const char*, Burst> bursts_;  // By the address of the pattern.
};

}  // namespace sluice
