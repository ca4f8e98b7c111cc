#pragma once

#include <cstdint>
#include <string>
#include <tl/expected.hpp>
#include <utility>

#include "base/text.hpp"

namespace sluice {

// What a caller can act on. The method turns each into one BMI error code.
enum class Errc : std::uint8_t {
  none,
  invalid_argument,
  message_too_large,
  cancelled,
  no_memory,
  no_buffers,
  no_descriptors,
  no_device,
  not_permitted,
  address_in_use,
  address_unavailable,
  unknown_host,
  network_down,
  unreachable,
  refused,
  timed_out,
  reset,
  protocol,
  io,
};

// The message says what was tried, what was seen and, where it is known, what to do. Making or
// copying one never throws: with no memory for the message, only that is lost.
struct Error {
  Error(Errc with_code, std::string_view with_message) noexcept;
  Error(const Error& other) noexcept : Error{other.code, other.message} {}
  Error(Error&&) noexcept = default;
  Error& operator=(const Error& other) noexcept { return *this = Error{other}; }
  Error& operator=(Error&&) noexcept = default;
  ~Error() = default;

  Errc code;
  std::string message;
};

inline bool is_path_fault(const Error& cause) {
  return cause.code == Errc::network_down || cause.code == Errc::unreachable ||
         cause.code == Errc::timed_out;
}

[[gnu::cold]] Error format_error(Errc code, fmt::string_view pattern,
                                 fmt::format_args arguments) noexcept;

template <typename... Args>
[[gnu::cold, gnu::noinline]] Error make_error(Errc code, fmt::format_string<Args...> pattern,
                                              Args&&... arguments) noexcept {
  return format_error(code, view_of(pattern), fmt::make_format_args(arguments...));
}

template <typename T>
using Result = tl::expected<T, Error>;
using Status = Result<void>;
using Failure = tl::unexpected<Error>;

template <typename... Args>
[[gnu::cold, gnu::noinline]] Failure failure(Errc code, fmt::format_string<Args...> pattern,
                                             Args&&... arguments) noexcept {
  return Failure{format_error(code, view_of(pattern), fmt::make_format_args(arguments...))};
}

// "<attempt>: <the errno in words>", with the code nearest to it.
[[gnu::cold]] Failure system_failure(int error_number, std::string_view attempt) noexcept;

// Hands on the error of a failed result whose value has another type.
template <typename T>
[[gnu::cold, gnu::noinline]] Failure forward_failure(const Result<T>& failed) {
  return Failure{failed.error()};
}

}  // namespace sluice
