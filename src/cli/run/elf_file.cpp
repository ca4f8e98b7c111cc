#include "cli/run/elf_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace sluice::cli {

std::optional<ElfFile> ElfFile::open(const std::string& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return std::nullopt;
  const auto size = static_cast<std::size_t>(lseek(descriptor, 0, SEEK_END));
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  close(descriptor);
  if (start == MAP_FAILED) return std::nullopt;

  ElfFile file{{start, [size](void* mapped) { munmap(mapped, size); }}, size};
  if (size < sizeof(Elf64_Ehdr) || !file.bytes_.starts_with(ELFMAG)) return std::nullopt;
  std::memcpy(&file.header_, start, sizeof(Elf64_Ehdr));
  return file;
}

ElfFile::ElfFile(std::shared_ptr<void> mapping, std::size_t size_bytes)
    : mapping_{std::move(mapping)}, bytes_{static_cast<const char*>(mapping_.get()), size_bytes} {}

template <class Entry>
std::vector<Entry> ElfFile::table(std::uint64_t offset, std::uint64_t count) const {
  if (count == 0 || offset > bytes_.size() || count > (bytes_.size() - offset) / sizeof(Entry)) {
    return {};
  }
  std::vector<Entry> entries(count);
  std::memcpy(entries.data(), &bytes_[offset], count * sizeof(Entry));
  return entries;
}

std::string_view ElfFile::string_at(std::uint64_t offset) const {
  if (offset > bytes_.size()) return {};
  const std::string_view rest = bytes_.substr(offset);
  return rest.substr(0, rest.find('\0'));
}

bool ElfFile::same_architecture_as(const ElfFile& other) const {
  return header_.e_ident[EI_CLASS] == other.header_.e_ident[EI_CLASS] &&
         header_.e_machine == other.header_.e_machine;
}

std::string ElfFile::interpreter() const {
  for (const auto& segment : table<Elf64_Phdr>(header_.e_phoff, header_.e_phnum)) {
    if (segment.p_type == PT_INTERP) return std::string{string_at(segment.p_offset)};
  }
  return {};
}

std::optional<ElfFile::Symbol> ElfFile::dynamic_symbol(std::string_view name) const {
  const auto sections = table<Elf64_Shdr>(header_.e_shoff, header_.e_shnum);
  for (const auto& section : sections) {
    if (section.sh_type != SHT_DYNSYM || section.sh_link >= sections.size()) continue;
    const std::uint64_t names = sections[section.sh_link].sh_offset;
    const std::uint64_t count = section.sh_size / sizeof(Elf64_Sym);
    const auto symbols = table<Elf64_Sym>(section.sh_offset, count);
    for (std::size_t index = 0; index < symbols.size(); ++index) {
      if (string_at(names + symbols[index].st_name) == name) return Symbol{symbols[index], index};
    }
  }
  return std::nullopt;
}

bool ElfFile::defines(std::string_view symbol) const {
  const auto found = dynamic_symbol(symbol);
  return found && found->entry.st_shndx != SHN_UNDEF;
}

bool ElfFile::mentions(std::string_view symbol) const { return dynamic_symbol(symbol).has_value(); }

bool ElfFile::binds_at_load(std::string_view symbol) const {
  const auto found = dynamic_symbol(symbol);
  const auto names_it = [&](const Elf64_Rela& use) {
    return ELF64_R_SYM(use.r_info) == found->index;
  };
  const auto uses_it = [&](const Elf64_Shdr& section) {
    return section.sh_type == SHT_RELA &&
           std::ranges::any_of(
               table<Elf64_Rela>(section.sh_offset, section.sh_size / sizeof(Elf64_Rela)),
               names_it);
  };
  return found && std::ranges::any_of(table<Elf64_Shdr>(header_.e_shoff, header_.e_shnum), uses_it);
}

bool ElfFile::holds_string(std::string_view text) const {
  return bytes_.find(std::string{text} + '\0') != std::string_view::npos;
}

}  // namespace sluice::cli
