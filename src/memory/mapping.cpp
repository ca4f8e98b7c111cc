#include "memory/mapping.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace sluice::memory {

std::size_t page_bytes() { return static_cast<std::size_t>(getpagesize()); }

std::size_t pinned_size(Span span) {
  const std::size_t page = page_bytes();
  return (address_of(span) % page + span.size() + page - 1) / page * page;
}

Result<Mapping> Mapping::create(std::size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return failure(Errc::no_memory, "cannot allocate {}", size_text(bytes));
  return Mapping{{static_cast<std::byte*>(pages), bytes}};
}

void Mapping::Unmap::operator()(std::byte* pages) const noexcept { munmap(pages, bytes); }

}  // namespace sluice::memory
