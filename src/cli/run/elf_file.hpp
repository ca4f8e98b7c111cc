#pragma once

#include <elf.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::cli {

// What a program or library tells the dynamic loader. A damaged file reads as if parts were absent.
class ElfFile {
 public:
  // Empty if the file cannot be read, or is not ELF.
  static std::optional<ElfFile> open(const std::string& path);

  [[nodiscard]] bool same_architecture_as(const ElfFile& other) const;

  // The loader's path; empty for a static program.
  [[nodiscard]] std::string interpreter() const;

  [[nodiscard]] bool defines(std::string_view symbol) const;
  [[nodiscard]] bool mentions(std::string_view symbol) const;  // defines or imports
  // Whether its own uses of the symbol go through the loader, so that a preload can take them.
  [[nodiscard]] bool binds_at_load(std::string_view symbol) const;
  [[nodiscard]] bool holds_string(std::string_view text) const;

 private:
  struct Symbol {
    Elf64_Sym entry;
    std::size_t index;
  };

  ElfFile(std::shared_ptr<void> mapping, std::size_t size_bytes);

  template <class Entry>
  [[nodiscard]] std::vector<Entry> table(std::uint64_t offset, std::uint64_t count) const;
  [[nodiscard]] std::string_view string_at(std::uint64_t offset) const;
  [[nodiscard]] std::optional<Symbol> dynamic_symbol(std::string_view name) const;

  std::shared_ptr<void> mapping_;
  std::string_view bytes_;
  Elf64_Ehdr header_{};
};

}  // namespace sluice::cli
