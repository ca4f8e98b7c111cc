#pragma once

#include <link.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

namespace sluice::preload {

// The program, or one of its libraries, as it lies in memory.
class LoadedObject {
 public:
  static std::optional<LoadedObject> containing(const void* address);

  [[nodiscard]] bool contains(const void* address) const;
  // What it, or a library that it needs, exports under that name. From then on it stays loaded.
  [[nodiscard]] void* find(const char* name) const;
  [[nodiscard]] bool defines(const char* name) const { return contains(find(name)); }
  [[nodiscard]] bool holds_text(std::string_view text) const;
  // Its variables that start as zero, taken for pointers.
  [[nodiscard]] std::span<void*> zeroed_words() const;

 private:
  explicit LoadedObject(const dl_phdr_info& info)
      : path_{info.dlpi_name}, base_{info.dlpi_addr}, segments_{info.dlpi_phdr, info.dlpi_phnum} {}

  // Empty for a segment that is not loaded.
  [[nodiscard]] std::span<char> bytes_of(const ElfW(Phdr) & segment) const;

  const char* path_;
  ElfW(Addr) base_;
  std::span<const ElfW(Phdr)> segments_;
};

}  // namespace sluice::preload
