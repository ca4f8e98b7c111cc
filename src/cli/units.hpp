#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace sluice::cli {

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::nanoseconds;

inline constexpr std::uint64_t kKiB = 1024;
inline constexpr std::uint64_t kMiB = 1024 * kKiB;
inline constexpr std::uint64_t kGiB = 1024 * kMiB;

// "4096", "64K", "1.5MiB", "10GB". K and KiB are 1024; KB is 1000. Throws UsageError.
std::uint64_t parse_bytes(std::string_view text);

// "5" (seconds), "250ms", "1.5s", "20m", "2h". Throws UsageError.
Duration parse_duration(std::string_view text);

std::string format_bytes(std::uint64_t bytes);   // "256 KiB", "1.50 GiB"
std::string format_count(std::uint64_t count);   // "1,234,567"
std::string format_duration(Duration duration);  // "12.3 ms"

inline double to_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

inline double to_microseconds(Duration duration) {
  return std::chrono::duration<double, std::micro>(duration).count();
}

}  // namespace sluice::cli
