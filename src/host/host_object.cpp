#include "host/host_object.hpp"

#include <dlfcn.h>
#include <link.h>

#include <span>
#include <string>

#include "base/text.hpp"
#include "host/overwrite.hpp"
#include "host/stock_table.hpp"

namespace sluice::host {

// NOLINTBEGIN(concurrency-mt-unsafe): glibc keeps dlerror()'s state for each thread.
Result<HostObject> HostObject::containing(const void* address) {
  Dl_info unused{};
  void* map = nullptr;
  if (dladdr1(address, &unused, &map, RTLD_DL_LINKMAP) == 0) return HostObject{nullptr};
  void* const handle = dlopen(static_cast<link_map*>(map)->l_name, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return failure(Errc::io, "the loader cannot open the caller's library");
  return HostObject{handle};
}

void* HostObject::find(const char* name) const {
  void* const found = handle_ == nullptr ? nullptr : dlsym(handle_, name);
  dlerror();  // The program should not find our failed lookups.
  return found;
}
// NOLINTEND(concurrency-mt-unsafe)

Result<const bmi_method_ops*> HostObject::keep_stock_if_old(const bmi_method_ops& ours) const {
  const std::string symbol = text("{}_ops", ours.method_name);
  const auto* const stock = static_cast<const bmi_method_ops*>(find(symbol.c_str()));
  if (stock == nullptr || stock->initialize == ours.initialize) return nullptr;
  if (!has_same_layout(stock, ours.method_name))
    return failure(Errc::invalid_argument, "{}", kOtherLayout);
  if (!predates_options(handle_)) return nullptr;

  void* const bound = dlsym(RTLD_DEFAULT, symbol.c_str());
  if (bound == nullptr || bound == stock ||
      !overwrite_constant(bound, std::as_bytes(std::span{stock, 1}))) {
    return failure(Errc::invalid_argument, "{}", kTooOld);
  }
  return stock;
}

}  // namespace sluice::host
