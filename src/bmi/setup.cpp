// The calls that start and stop methods, and that make addresses and contexts.
#include <cstring>
#include <new>
#include <string>
#include <string_view>
#include <vector>

#include "bmi.h"
#include "bmi/callbacks.hpp"
#include "bmi/state.hpp"
#include "sluice.h"

using sluice::bmi::state;

namespace {

std::vector<std::string> split_list(std::string_view list) {
  constexpr std::string_view kSeparators = ", \t\n";
  std::vector<std::string> entries;
  for (auto begin = list.find_first_not_of(kSeparators); begin != std::string_view::npos;) {
    const auto end = list.find_first_of(kSeparators, begin);
    entries.emplace_back(list.substr(begin, end - begin));
    begin = list.find_first_not_of(kSeparators, end);
  }
  return entries;
}

// The method for "scheme[-zone]://...", or null.
const bmi_method_ops* method_for_address(const std::string& address) {
  return sluice_method(address.substr(0, address.find_first_of("-:")).c_str());
}

// The method called "bmi_scheme", or null.
const bmi_method_ops* method_named(const std::string& name) {
  constexpr std::string_view kPrefix = "bmi_";
  return name.starts_with(kPrefix) ? sluice_method(&name[kPrefix.size()]) : nullptr;
}

int listen(const bmi_method_ops& method, const char* listen_list, int flags, char* options) {
  for (const std::string& entry : split_list(listen_list)) {
    if (method_for_address(entry) != &method) continue;
    bmi_method_addr* address = method.method_addr_lookup(entry.c_str());
    if (address == nullptr) break;
    return state.methods.start(method, address, flags, options);
  }
  return -BMI_EINVAL;
}

int start_server(const char* method_list, const char* listen_list, int flags, char* options) try {
  if (method_list == nullptr || listen_list == nullptr) return -BMI_EINVAL;
  for (const std::string& name : split_list(method_list)) {
    const bmi_method_ops* method = method_named(name);
    if (method == nullptr) return -BMI_ENOPROTOOPT;
    if (state.methods.contains(method)) continue;
    if (const int rc = listen(*method, listen_list, flags, options); rc < 0) return rc;
  }
  return state.methods.all().empty() ? -BMI_EINVAL : 0;
} catch (const std::bad_alloc&) {
  return -BMI_ENOMEM;
}

void tear_down() {
  state.methods.stop_all();
  state.addresses.clear();
}

// The handle for `name` if the method takes it, else 0.
BMI_addr_t offer(const bmi_method_ops& method, const char* name) {
  bmi_method_addr* peer = method.method_addr_lookup(name);
  if (peer == nullptr) return 0;
  try {
    return state.addresses.add_looked_up(method, *peer, name);
  } catch (const std::bad_alloc&) {
    method.set_info(BMI_DROP_ADDR, peer);
    throw;
  }
}

int look_up(BMI_addr_t& addr, const char* name, char* options) {
  addr = state.addresses.find(name);
  for (const bmi_method_ops* method : state.methods.all()) {
    if (addr == 0) addr = offer(*method, name);
  }
  if (addr != 0) return 0;

  for (const std::string& entry : split_list(name)) {
    const bmi_method_ops* method = method_for_address(entry);
    if (method == nullptr || state.methods.contains(method)) continue;
    if (const int rc = state.methods.start(*method, nullptr, 0, options); rc < 0) return rc;
    addr = offer(*method, name);
    if (addr != 0) return 0;
  }
  return -BMI_ENOPROTOOPT;
}

}  // namespace

int BMI_initialize(const char* method_list, const char* listen_addr, int flags, char* options) try {
  const std::scoped_lock lock{state.setup_mutex};
  if (state.initialize_count == 0) {
    state.options.reset();
    if (options != nullptr) state.options = options;
    state.auto_ref_count = (flags & BMI_AUTO_REF_COUNT) != 0;

    if ((flags & BMI_INIT_SERVER) == 0) {
      if (method_list != nullptr || listen_addr != nullptr) return -BMI_EINVAL;
    } else if (const int rc = start_server(method_list, listen_addr, flags, options); rc < 0) {
      tear_down();
      return rc;
    }
  }
  ++state.initialize_count;
  return 0;
} catch (const std::bad_alloc&) {
  return -BMI_ENOMEM;
}

int BMI_finalize() {
  const std::scoped_lock lock{state.setup_mutex};
  if (state.initialize_count > 0 && --state.initialize_count == 0) tear_down();
  return 0;
}

int BMI_open_context(bmi_context_id* context) {
  if (context == nullptr) return -BMI_EINVAL;
  const std::scoped_lock lock{state.setup_mutex};
  return state.methods.open_context(*context);
}

void BMI_close_context(bmi_context_id context) {
  const std::scoped_lock lock{state.setup_mutex};
  state.methods.close_context(context);
}

int BMI_addr_lookup(BMI_addr_t* addr, const char* id_string, char* options) try {
  if (addr == nullptr || id_string == nullptr) return -BMI_EINVAL;
  if (strnlen(id_string, BMI_MAX_ADDR_LEN) == BMI_MAX_ADDR_LEN) return -BMI_ENAMETOOLONG;
  *addr = 0;

  const std::scoped_lock lock{state.setup_mutex};
  if (state.initialize_count == 0) return -BMI_EINVAL;
  if (options == nullptr && state.options) options = state.options->data();
  return look_up(*addr, id_string, options);
} catch (const std::bad_alloc&) {
  return -BMI_ENOMEM;
}

int BMI_query_addr_range(BMI_addr_t addr, const char* id_string, int netmask) try {
  if (id_string == nullptr) return -BMI_EINVAL;
  const auto address = state.addresses.use(addr);
  const bmi_method_ops* method = method_for_address(id_string);
  if (!address || !state.methods.contains(method)) return -BMI_EPROTO;
  const int rc = method->query_addr_range(address->peer, id_string, netmask);
  return rc < 0 ? bmi_errno_to_pvfs(rc) : rc;
} catch (const std::bad_alloc&) {
  return -BMI_ENOMEM;
}

BMI_addr_t bmi_method_addr_reg_callback(bmi_method_addr* peer) try {
  const bmi_method_ops* method = peer == nullptr ? nullptr : state.methods.owner_of(*peer);
  return method == nullptr ? 0 : state.addresses.add_accepted(*method, *peer);
} catch (const std::bad_alloc&) {
  return 0;
}

int bmi_method_addr_forget_callback(BMI_addr_t addr) {
  return state.addresses.drop_later(addr) ? 0 : -BMI_ENOMEM;
}
