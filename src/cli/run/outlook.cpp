#include "cli/run/outlook.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <sstream>
#include <vector>

#include "cli/failure.hpp"
#include "cli/program.hpp"
#include "cli/run/elf_file.hpp"
#include "host/stock_table.hpp"

namespace sluice::cli {
namespace {

using enum Outlook::Verdict;

constexpr auto kRebuild = "; rebuild OrangeFS against libsluice";

// The loader ignores LD_PRELOAD for such a program, and keeps it from its children.
bool gains_privileges(const std::string& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) return false;
  return ((file.st_mode & S_ISUID) != 0 && file.st_uid != getuid()) ||
         ((file.st_mode & S_ISGID) != 0 && file.st_gid != getgid()) ||
         (getuid() != 0 && getxattr(path.c_str(), "security.capability", nullptr, 0) > 0);
}

// What `loader --list program` prints.
std::string list_libraries(const std::string& loader, const std::string& program_path) {
  constexpr std::chrono::seconds kPatience{60};
  std::array<char, PATH_MAX> program{};  // resolved, since $ORIGIN depends on it
  if (realpath(program_path.c_str(), program.data()) == nullptr) return {};
  return run_program({loader, "--list", program.data()}, kPatience).output;
}

// The program, then its libraries in the order in which the loader searches them for a symbol.
std::vector<ElfFile> search_scope(const ElfFile& program, const std::string& path) {
  std::vector scope{program};
  std::istringstream listing{list_libraries(program.interpreter(), path)};
  for (std::string line; std::getline(listing, line);) {  // "\t[NAME => ]PATH (0xADDRESS)"
    const std::size_t arrow = line.find("=> ");
    const std::size_t begin = arrow == std::string::npos ? 1 : arrow + 3;
    const std::size_t end = line.rfind(" (0x");
    if (end == std::string::npos || end < begin) continue;
    if (auto library = ElfFile::open(line.substr(begin, end - begin))) scope.push_back(*library);
  }
  return scope;
}

// Method names survive stripping.
bool has_bmi_inside(const ElfFile& program) {
  return program.holds_string("bmi_ib") || program.holds_string("bmi_rdma") ||
         program.holds_string("bmi_tcp");
}

// Why the preload could not add a method, or null. See preload/hooks.cpp.
const char* obstacle_to_adding(const ElfFile& core) {
  if (!core.holds_string(host::kDirectiveSince298))
    return "is older than 2.9.8, or is libbmi alone";
  if (core.defines("PVFS_sys_initialize") && !core.binds_at_load("BMI_addr_lookup")) {
    return "is a client that was linked with libpvfs2.a or with -Bsymbolic";
  }
  return nullptr;
}

Outlook assess_core(const ElfFile& core) {
  const bool has_ib = core.mentions("bmi_ib_ops");
  const bool has_rdma = core.mentions("bmi_rdma_ops");
  if ((has_ib && has_rdma) || core.mentions("sluice_method")) return {takes_over, {}};
  const bool has_either = has_ib || has_rdma;
  const char* const obstacle = has_either || core.defines("bmi_tcp_ops") ? obstacle_to_adding(core)
                                                                         : "has no bmi_tcp either";
  if (obstacle == nullptr) return {takes_over, {}};
  const char* const lacking = !has_either ? "ib:// and rdma://" : has_ib ? "rdma://" : "ib://";
  return {has_either ? partly : impossible,
          fmt::format("has an OrangeFS without {}, which {}{}", lacking, obstacle, kRebuild)};
}

Outlook assess_dynamic(const ElfFile& program, const std::string& path) {
  for (const ElfFile& object : search_scope(program, path)) {
    if (object.defines("BMI_initialize")) return assess_core(object);
  }
  if (has_bmi_inside(program)) {
    return {impossible,
            "has BMI linked in but does not export it; link it with -rdynamic, or against "
            "libpvfs2.so"};
  }
  return {unknown, "does not link OrangeFS"};
}

}  // namespace

Outlook assess(const std::string& program_path, const std::string& preload_path) {
  const auto preload = ElfFile::open(preload_path);
  if (!preload) throw Failure("cannot read " + preload_path + " as a shared library");

  if (gains_privileges(program_path)) {
    return {impossible,
            "gains privileges (setuid, setgid or file capabilities), so the loader ignores "
            "LD_PRELOAD; gain them first, as in `sudo sluice run COMMAND`"};
  }
  const auto program = ElfFile::open(program_path);
  if (!program) return {unknown, "is a script, or cannot be read"};
  if (!program->same_architecture_as(*preload)) return {impossible, "is for another architecture"};
  if (!program->interpreter().empty()) return assess_dynamic(*program, program_path);
  if (!has_bmi_inside(*program)) return {unknown, "is statically linked, without OrangeFS"};
  return {impossible, std::string{"is statically linked, so nothing can be preloaded"} + kRebuild};
}

}  // namespace sluice::cli
