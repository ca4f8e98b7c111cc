// Puts Sluice into an OrangeFS that is already built, by overwriting the stock method tables.
// Exporting tables would not do: a server binds to its own when it is linked.
//
// liborangefs starts BMI from a constructor, so this library is linked to be initialised before all
// others, libc included. It must do without the environment and stdio streams.
#include "preload/take_over.hpp"

#include <dlfcn.h>

#include <atomic>
#include <span>
#include <utility>

#include "host/abi.hpp"
#include "host/overwrite.hpp"
#include "host/stock_table.hpp"
#include "preload/complain.hpp"
#include "sluice.h"

namespace sluice::preload {
namespace {

// Before glibc 2.34, libpthread takes the one place at the head of the constructors, so liborangefs
// may have started a method already, in a lookup that did not come through hooks.cpp. Only the core
// that owns the table is asked.
bool may_be_running(const bmi_method_ops* table) {
  void* const get_info = dlsym(RTLD_DEFAULT, "BMI_get_info");
  Dl_info core{};
  Dl_info owner{};
  return dladdr(get_info, &core) != 0 && dladdr(table, &owner) != 0 &&
         core.dli_fbase == owner.dli_fbase &&
         reinterpret_cast<int (*)(BMI_addr_t, int, void*)>(get_info)(0, BMI_CHECK_INIT, nullptr) ==
             0;
}

// Returns why the stock table stays, or null if none does.
const char* replace(const char* symbol, const bmi_method_ops& ours) {
  auto* theirs = static_cast<bmi_method_ops*>(dlsym(RTLD_DEFAULT, symbol));
  if (theirs == nullptr) return nullptr;
  if (!host::has_same_layout(theirs, ours.method_name)) return host::kOtherLayout;
  if (theirs->initialize == ours.initialize) return nullptr;  // libsluice's own, or a copy of it
  if (host::predates_options(RTLD_DEFAULT)) return host::kTooOld;
  if (may_be_running(theirs)) {
    return "BMI was running before the preload could act; put libsluice.so.0 first in LD_PRELOAD";
  }
  if (!host::overwrite_constant(theirs, std::as_bytes(std::span{&ours, 1}))) {
    return "a security policy keeps its method table read-only; link it against libsluice instead";
  }
  return nullptr;
}

[[gnu::constructor]] void on_load(int argc, char** argv) {
  take_over(argc > 0 ? argv[0] : "this program");
}

}  // namespace

void take_over(const char* program) {
  static constinit std::atomic_flag done;
  if (done.test_and_set()) return;
  for (const auto& [scheme, symbol] : {std::pair{"ib", "bmi_ib_ops"}, {"rdma", "bmi_rdma_ops"}}) {
    const bmi_method_ops& ours = *sluice_method(scheme);
    if (const char* reason = replace(symbol, ours); reason != nullptr) {
      complain(program, " keeps the stock ", ours.method_name, ": ", reason);
    }
  }
  dlerror();  // the program should not find our failed lookups
}

}  // namespace sluice::preload
