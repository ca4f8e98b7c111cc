#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "base/error.hpp"
#include "memory/buffer_list.hpp"

namespace sluice::memory {

std::size_t page_bytes();

// What a registration of `span` pins: whole pages.
std::size_t pinned_size(Span span);

// For a caller's memory that a device has refused to register: an error if a copy would fault.
// Both overwrite `scratch`, which is as long, and leave `memory` as it was.
Status check_readable(Span memory, Span scratch);
Status check_writable(Span memory, Span scratch);

// What suits an adapter. The kernel is free to give other pages.
struct PageWishes {
  bool huge = false;  // The adapter caches one translation for each page.
  std::optional<unsigned> numa_node{};
};

// Zeroed pages of its own, which go back to the system with it.
class Mapping {
 public:
  static Result<Mapping> create(std::size_t bytes, PageWishes wishes = {});

  [[nodiscard]] Span span() const { return {pages_.get(), pages_.get_deleter().bytes}; }
  // Leaves the pages to whoever still points into them.
  void leak() { static_cast<void>(pages_.release()); }

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(std::byte* pages) const noexcept;
  };

  explicit Mapping(Span pages) : pages_{pages.data(), {pages.size()}} {}
  std::unique_ptr<std::byte, Unmap> pages_;
};

}  // namespace sluice::memory
