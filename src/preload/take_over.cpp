// Puts Sluice into an OrangeFS that is already built, by overwriting the stock method tables.
// Exporting tables would not do: a server binds to its own when it is linked.
//
// liborangefs starts BMI from a constructor, so this library is linked to be initialised before all
// others, libc included. It must do without the environment and stdio streams.
#include <dlfcn.h>
#include <link.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <span>
#include <utility>

#include "method/abi.hpp"
#include "preload/overwrite.hpp"
#include "sluice.h"

namespace sluice::preload {
namespace {

void print(auto... words) {
  const std::array pieces{iovec{const_cast<char*>(words), std::strlen(words)}...};
  [[maybe_unused]] const ssize_t written = writev(STDERR_FILENO, pieces.data(), pieces.size());
}

// Old hosts pass initialize() no options, but garbage in their place. Release numbers do not tell
// them apart (2.9.8 calls itself 2.9.7); the stock parser for those options does.
bool predates_options() {
  const auto exports = [](const char* symbol) { return dlsym(RTLD_DEFAULT, symbol) != nullptr; };
  return (exports("openib_ib_initialize") || exports("vapi_ib_initialize")) &&
         !exports("parse_bmi_opts_get_ib_port");
}

bool is_table_like(const bmi_method_ops* table, const bmi_method_ops& ours) {
  Dl_info object{};
  void* symbol = nullptr;
  return dladdr1(table, &object, &symbol, RTLD_DL_SYMENT) != 0 && symbol != nullptr &&
         static_cast<ElfW(Sym)*>(symbol)->st_size == sizeof ours && table->method_name != nullptr &&
         std::strcmp(table->method_name, ours.method_name) == 0;
}

// Returns why the stock table stays, or null if none does.
const char* replace(const char* symbol, const bmi_method_ops& ours) {
  auto* theirs = static_cast<bmi_method_ops*>(dlsym(RTLD_DEFAULT, symbol));
  if (theirs == nullptr) return nullptr;
  if (!is_table_like(theirs, ours)) return "its method table is not that of OrangeFS 2.9.8 to 2.10";
  if (theirs->initialize == ours.initialize) return nullptr;  // libsluice's own, or a copy of it
  if (predates_options()) return "its OrangeFS is older than 2.9.8";
  if (!overwrite_constant(theirs, std::as_bytes(std::span{&ours, 1}))) {
    return "a security policy keeps its method table read-only; link it against libsluice instead";
  }
  return nullptr;
}

[[gnu::constructor]] void take_over(int argc, char** argv) {
  for (const auto& [scheme, symbol] : {std::pair{"ib", "bmi_ib_ops"}, {"rdma", "bmi_rdma_ops"}}) {
    const bmi_method_ops& ours = *sluice_method(scheme);
    if (const char* reason = replace(symbol, ours); reason != nullptr) {
      print("sluice: ", argc > 0 ? argv[0] : "this program", " keeps the stock ", ours.method_name,
            ": ", reason, "\n");
    }
  }
  dlerror();  // the program should not find our failed lookups
}

}  // namespace
}  // namespace sluice::preload
