// The calls that ask about addresses and methods, and that set options.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <new>
#include <string>

#include "bmi.h"
#include "bmi/state.hpp"

using sluice::bmi::kSchemes;
using sluice::bmi::state;

namespace {

int smallest_message_limit(int& limit) {
  int smallest = std::numeric_limits<int>::max();
  for (const bmi_method_ops* method : state.methods.all()) {
    int own = 0;
    if (const int rc = method->get_info(BMI_CHECK_MAXSIZE, &own); rc < 0) return rc;
    limit = smallest = std::min(smallest, own);
  }
  return 0;
}

int list_schemes(char*& list) try {
  std::string text;
  for (const char* scheme : kSchemes) text.append(scheme).append(",");
  list = strdup(text.c_str());
  return list == nullptr ? -BMI_ENOMEM : static_cast<int>(kSchemes.size());
} catch (const std::bad_alloc&) {
  return -BMI_ENOMEM;
}

int get_address_info(BMI_addr_t addr, int option, void* parameter) {
  const auto address = state.addresses.use(addr);
  if (!address) return -BMI_EINVAL;
  if (option != BMI_GET_METH_ADDR) return address->method->get_info(option, parameter);
  *static_cast<void**>(parameter) = address->peer;
  return 0;
}

int add_reference(BMI_addr_t addr) {
  const auto address = state.addresses.use(addr);
  if (!address) return -BMI_EINVAL;
  ++address->references;
  return 0;
}

int release_reference(BMI_addr_t addr) {
  int before = 0;
  if (const auto address = state.addresses.use(addr)) {
    before = address->references;
    while (before > 0 && !address->references.compare_exchange_weak(before, before - 1)) {
    }
  }
  if (before == 1) state.addresses.try_drop(addr);
  return before == 0 ? -BMI_EINVAL : 0;
}

int set_for_all_methods(int option, void* parameter) {
  const auto methods = state.methods.all();
  for (const bmi_method_ops* method : methods) {
    if (const int rc = method->set_info(option, parameter); rc < 0) return rc;
  }
  return methods.empty() ? -BMI_EINVAL : 0;
}

}  // namespace

int BMI_get_info(BMI_addr_t addr, int option, void* parameter) {
  switch (option) {
    case BMI_CHECK_INIT:
      return state.methods.all().empty() ? -BMI_ENETDOWN : 0;
    case BMI_CHECK_MAXSIZE:
      if (parameter == nullptr) return -BMI_EINVAL;
      return smallest_message_limit(*static_cast<int*>(parameter));
    case BMI_TRANSPORT_METHODS_STRING:
      if (parameter == nullptr) return -BMI_EINVAL;
      return list_schemes(*static_cast<char**>(parameter));
    case BMI_GET_METH_ADDR:
    case BMI_GET_UNEXP_SIZE:
      if (parameter == nullptr) return -BMI_EINVAL;
      return get_address_info(addr, option, parameter);
    default:
      return -BMI_ENOSYS;
  }
}

int BMI_set_info(BMI_addr_t addr, int option, void* parameter) {
  switch (option) {
    case BMI_INC_ADDR_REF:
      return add_reference(addr);
    case BMI_DEC_ADDR_REF:
      return release_reference(addr);
    case BMI_DROP_ADDR:  // the method would free whatever `parameter` points to
      return -BMI_EINVAL;
    default:
      if (addr == 0) return set_for_all_methods(option, parameter);
      const auto address = state.addresses.use(addr);
      return address ? address->method->set_info(option, parameter) : -BMI_EINVAL;
  }
}

const char* BMI_addr_rev_lookup(BMI_addr_t addr) {
  const auto address = state.addresses.use(addr);
  return address ? address->name : nullptr;
}

const char* BMI_addr_rev_lookup_unexpected(BMI_addr_t addr) {
  const auto address = state.addresses.use(addr);
  return address ? address->method->rev_lookup_unexpected(address->peer) : "UNKNOWN";
}
