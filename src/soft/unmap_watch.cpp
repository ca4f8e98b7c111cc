// Hardware goes on using unmapped pages in silence. Here a later use of them fails.
#include <dlfcn.h>
#include <sys/mman.h>

#include "soft/api.hpp"

SLUICE_SOFT_EXPORT int munmap(void* addr, std::size_t len) noexcept {
  using namespace sluice::soft;
  static const auto next = reinterpret_cast<decltype(&munmap)>(dlsym(RTLD_NEXT, "munmap"));
  const Range asked{address_of(addr), len};
  const bool will_be_refused = asked.start % kPageBytes != 0;
  // Before the call, since afterwards another thread may map and register the same addresses.
  if (Host* const host = existing_host(); host != nullptr && !host->is_mine() && !will_be_refused) {
    host->fabric().note_unmapped(asked.whole_pages());
  }
  return next(addr, len);
}
