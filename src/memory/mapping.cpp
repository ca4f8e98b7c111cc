#include "memory/mapping.hpp"

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <bitset>
#include <cerrno>
#include <utility>

namespace sluice::memory {
namespace {

// The kernel makes the copy, and reports a fault instead of raising it. It pins the remote side
// only, so the doubtful memory is the local one. If the call is forbidden nothing is learnt.
Status try_copy(decltype(process_vm_readv)& copy, Span memory, Span scratch, const char* quality) {
  const iovec local{memory.data(), memory.size()};
  const iovec remote{scratch.data(), memory.size()};
  const ssize_t copied = copy(getpid(), &local, 1, &remote, 1, 0);
  if (copied < 0 ? errno != EFAULT : std::cmp_equal(copied, memory.size())) return {};
  return failure(Errc::invalid_argument, "its buffer at {:#x} is not {}", address_of(memory),
                 quality);
}

constexpr std::size_t kHugePageBytes = 2 * kMiB;

// A policy that the process was given, as by numactl, goes first.
void prefer_node(Span pages, unsigned node) {
  std::bitset<1024> nodes;
  int policy = 0;
  if (node >= nodes.size() ||
      syscall(SYS_get_mempolicy, &policy, nullptr, 0UL, nullptr, 0UL) != 0 ||
      policy != MPOL_DEFAULT) {
    return;
  }
  syscall(SYS_mbind, pages.data(), pages.size(), long{MPOL_PREFERRED}, &nodes.set(node),
          nodes.size() + 1, 0UL);
}

}  // namespace

std::size_t page_bytes() { return static_cast<std::size_t>(getpagesize()); }

std::size_t pinned_size(Span span) {
  const std::size_t page = page_bytes();
  return (address_of(span) % page + span.size() + page - 1) / page * page;
}

Status check_readable(Span memory, Span scratch) {
  return try_copy(process_vm_writev, memory, scratch, "readable");
}

Status check_writable(Span memory, Span scratch) {
  return check_readable(memory, scratch).and_then([&] {
    return try_copy(process_vm_readv, memory, scratch, "writable");
  });
}

Result<Mapping> Mapping::create(std::size_t bytes, PageWishes wishes) {
  // A huge page must be aligned, so more is mapped and the ends are given back.
  const std::size_t slack = wishes.huge && bytes % kHugePageBytes == 0 ? kHugePageBytes : 0;
  void* const start =
      mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return failure(Errc::no_memory, "cannot allocate {}", size_text(bytes));
  Span pages{static_cast<std::byte*>(start), bytes + slack};
  if (slack > 0) {
    const std::size_t front = -address_of(pages) % kHugePageBytes;
    if (front > 0) munmap(start, front);
    munmap(&pages[front + bytes], slack - front);
    pages = pages.subspan(front, bytes);
    madvise(pages.data(), bytes, MADV_HUGEPAGE);
  }
  if (wishes.numa_node) prefer_node(pages, *wishes.numa_node);
  return Mapping{pages};
}

void Mapping::Unmap::operator()(std::byte* pages) const noexcept { munmap(pages, bytes); }

}  // namespace sluice::memory
