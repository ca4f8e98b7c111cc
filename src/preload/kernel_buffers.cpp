// pvfs2-client-core moves all file data through buffers that it shares with the kernel, and which
// it keeps until it exits. These two stand in front of the calls that make and free them.
#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "sluice.h"

namespace sluice::preload {

// OrangeFS's PVFS_dev_map_desc.
struct Region {
  std::byte* start;
  std::int32_t total_bytes;
  std::int32_t buffer_bytes;
  std::int32_t buffers;
};

namespace {

// The first region is for file data. The second is for directories, and never meets the network.
void for_each_file_buffer(int count, const Region* regions, auto&& visit) {
  if (count < 1) return;
  const std::span all{regions->start, static_cast<std::size_t>(regions->total_bytes)};
  const auto each = static_cast<std::size_t>(regions->buffer_bytes);
  for (std::size_t at = 0; each > 0 && at + each <= all.size(); at += each)
    visit(all.subspan(at, each));
}

}  // namespace
}  // namespace sluice::preload

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

// A loan that fails costs only speed.
[[gnu::visibility("default")]] int PINT_dev_get_mapped_regions(int count,
                                                               sluice::preload::Region* regions,
                                                               void* sizes) {
  const int result = reinterpret_cast<decltype(&PINT_dev_get_mapped_regions)>(
      dlsym(RTLD_NEXT, "PINT_dev_get_mapped_regions"))(count, regions, sizes);
  if (result != 0) return result;
  sluice::preload::for_each_file_buffer(count, regions, [](std::span<std::byte> buffer) {
    sluice_lend_memory(buffer.data(), buffer.size());
  });
  return 0;
}

[[gnu::visibility("default")]] void PINT_dev_put_mapped_regions(int count,
                                                                sluice::preload::Region* regions) {
  sluice::preload::for_each_file_buffer(
      count, regions, [](std::span<std::byte> buffer) { sluice_reclaim_memory(buffer.data()); });
  reinterpret_cast<decltype(&PINT_dev_put_mapped_regions)>(
      dlsym(RTLD_NEXT, "PINT_dev_put_mapped_regions"))(count, regions);
}
}
// NOLINTEND(readability-identifier-naming)
