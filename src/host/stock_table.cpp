#include "host/stock_table.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstring>

namespace sluice::host {

bool has_same_layout(const bmi_method_ops* theirs, const char* method_name) {
  Dl_info object{};
  void* symbol = nullptr;
  return dladdr1(theirs, &object, &symbol, RTLD_DL_SYMENT) != 0 && symbol != nullptr &&
         static_cast<ElfW(Sym)*>(symbol)->st_size == sizeof *theirs &&
         theirs->method_name != nullptr && std::strcmp(theirs->method_name, method_name) == 0;
}

// Release numbers do not tell (2.9.8 calls itself 2.9.7); the stock parser for those options does.
bool predates_options(void* host) {
  const auto exports = [&](const char* symbol) { return dlsym(host, symbol) != nullptr; };
  return (exports("openib_ib_initialize") || exports("vapi_ib_initialize")) &&
         !exports("parse_bmi_opts_get_ib_port");
}

}  // namespace sluice::host
