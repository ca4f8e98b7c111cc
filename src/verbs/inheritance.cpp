#include "verbs/inheritance.hpp"

#include <sys/mman.h>

#include <charconv>
#include <cstdint>
#include <fstream>
#include <string>

namespace sluice::verbs {

void drop_inherited_queue_mappings() {
  std::ifstream maps{"/proc/self/maps"};
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/infiniband/uverbs") == std::string::npos) continue;
    const char* const stop = line.data() + line.size();
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
    const char* const dash = std::from_chars(line.data(), stop, begin, 16).ptr;
    if (std::from_chars(dash + 1, stop, end, 16).ec != std::errc{}) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    void* const address = reinterpret_cast<void*>(begin);
    static_cast<void>(
        mmap(address, end - begin, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  }
}

}  // namespace sluice::verbs
