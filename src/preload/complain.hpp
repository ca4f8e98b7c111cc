#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace sluice::preload {

// One line on standard error. It needs no stdio, which may not be ready yet.
void complain(auto... words) {
  const auto piece = [](const char* word) {
    return iovec{const_cast<char*>(word), std::strlen(word)};
  };
  const std::array pieces{piece("sluice: "), piece(words)..., piece("\n")};
  [[maybe_unused]] const ssize_t written = writev(STDERR_FILENO, pieces.data(), pieces.size());
}

}  // namespace sluice::preload
