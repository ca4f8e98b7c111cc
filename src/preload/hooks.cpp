// The two moments at which BMI's core looks for a method to start.
#include <dlfcn.h>

#include <atomic>
#include <cerrno>
#include <mutex>
#include <string_view>

#include "bmi-types.h"
#include "preload/loaded_object.hpp"
#include "preload/method_list.hpp"
#include "preload/take_over.hpp"

namespace sluice::preload {
namespace {

constexpr std::string_view kMethodPrefix = "bmi_";

constinit std::mutex lookup_mutex;

// The function that ours stands in front of. A library that dlopen() has kept local is found only
// from its caller.
template <typename Function>
Function* original(std::atomic<Function*>& known, const char* name, const void* caller) {
  if (Function* const function = known.load(std::memory_order_relaxed)) return function;
  void* found = dlsym(RTLD_NEXT, name);
  if (found == nullptr) {
    const auto object = LoadedObject::containing(caller);
    found = object ? object->find(name) : nullptr;
  }
  return known = reinterpret_cast<Function*>(found);
}

}  // namespace

// A client starts a method for the first address that has its scheme.
extern "C" [[gnu::visibility("default")]] int BMI_addr_lookup(BMI_addr_t* handle,
                                                              const char* written, char* options) {
  static constinit std::atomic<decltype(&BMI_addr_lookup)> known = nullptr;
  const auto look_up = original(known, "BMI_addr_lookup", __builtin_return_address(0));
  if (look_up == nullptr || look_up == BMI_addr_lookup) return -BMI_ENOSYS;

  const std::string_view address = written == nullptr ? "" : written;
  const std::scoped_lock lock{lookup_mutex};
  take_over(program_invocation_name);
  offer_method(reinterpret_cast<const void*>(look_up),
               address.substr(0, address.find_first_of(":-")));
  const int result = look_up(handle, written, options);
  withdraw_method();
  return result;
}

// A server has the core inside, so none of its calls can be stood in front of but those to the C
// library. Before it starts each of its BMIModules, it checks the name with this one.
[[gnu::visibility("default")]] char* search(const char* text, const char* part) __asm__("strstr");

char* search(const char* text, const char* part) {
  static constinit std::atomic<decltype(&search)> known = nullptr;
  char* const found = original(known, "strstr", nullptr)(text, part);
  if (found == text && part == kMethodPrefix) [[unlikely]]
    offer_method(__builtin_return_address(0), text + kMethodPrefix.size());
  return found;
}

}  // namespace sluice::preload
