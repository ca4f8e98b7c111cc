#include "preload/loaded_object.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>

namespace sluice::preload {

std::optional<LoadedObject> LoadedObject::containing(const void* address) {
  struct Search {
    const void* address;
    std::optional<LoadedObject> found;
  } search{address, std::nullopt};
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* state) {
        auto& [wanted, found] = *static_cast<Search*>(state);
        if (const LoadedObject object{*info}; object.contains(wanted)) found = object;
        return found ? 1 : 0;
      },
      &search);
  return search.found;
}

std::span<char> LoadedObject::bytes_of(const ElfW(Phdr) & segment) const {
  return {std::bit_cast<char*>(base_ + segment.p_vaddr),
          segment.p_type == PT_LOAD ? segment.p_memsz : 0};
}

bool LoadedObject::contains(const void* address) const {
  return std::ranges::any_of(segments_, [&](const auto& segment) {
    const std::span bytes = bytes_of(segment);
    return std::bit_cast<std::uintptr_t>(address) - std::bit_cast<std::uintptr_t>(bytes.data()) <
           bytes.size();
  });
}

void* LoadedObject::find(const char* name) const {
  void* const handle = dlopen(path_, RTLD_LAZY | RTLD_NOLOAD);
  void* const found = handle == nullptr ? nullptr : dlsym(handle, name);
  dlerror();  // The program should not find our failed lookups.
  return found;
}

bool LoadedObject::holds_text(std::string_view text) const {
  return std::ranges::any_of(segments_, [&](const auto& segment) {
    const std::span bytes = bytes_of(segment);
    return (segment.p_flags & (PF_R | PF_W)) == PF_R &&
           memmem(bytes.data(), bytes.size(), text.data(), text.size()) != nullptr;
  });
}

// They follow the part of the last segment that comes from the file.
std::span<void*> LoadedObject::zeroed_words() const {
  std::span<void*> words;
  for (const auto& segment : segments_) {
    if (bytes_of(segment).size() <= segment.p_filesz) continue;
    void* start = &bytes_of(segment)[segment.p_filesz];
    std::size_t bytes = segment.p_memsz - segment.p_filesz;
    if (std::align(alignof(void*), sizeof(void*), start, bytes) == nullptr) continue;
    words = {static_cast<void**>(start), bytes / sizeof(void*)};
  }
  return words;
}

}  // namespace sluice::preload
