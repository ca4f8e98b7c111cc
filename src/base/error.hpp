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

// The message says what was tried, what was seen and, where it is known, what to do.
struct Error {
  Errc code;
  std::string message;
};

template <typename T>
using Result = tl::expected<T, Error>;
using Status = Result<void>;
using Failure = tl::unexpected<Error>;

template <typename... Args>
[[gnu::cold, gnu::noinline]] Failure failure(Errc code, fmt::format_string<Args...> pattern,
                                             Args&&... arguments) {
  return Failure{Error{code, text(pattern, std::forward<Args>(arguments)...)}};
}

// "<attempt>: <the errno in words>", with the code nearest to it.
[[gnu::cold]] Failure system_failure(int error_number, std::string_view attempt);

// Hands on the error of a failed result whose value has another type.
template <typename T>
[[gnu::cold, gnu::noinline]] Failure forward_failure(const Result<T>& failed) {
  return Failure{failed.error()};
}

}  // namespace sluice
