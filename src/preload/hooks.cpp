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

// A library that dlopen() has kept local is found only from its caller.
void* find_original(const char* name, const void* caller) {
  if (void* const next = dlsym(RTLD_NEXT, name)) return next;
  const auto object = LoadedObject::containing(caller);
  return object ? object->find(name) : nullptr;
}

char* original_search(const char* text, const char* part) {
  using Search = decltype(&original_search);
  static constinit std::atomic<Search> known = nullptr;
  if (known == nullptr) known = reinterpret_cast<Search>(dlsym(RTLD_NEXT, "strstr"));
  return known.load()(text, part);
}

// Later, dlsym() could free the very text that is searched, if that came from dlerror().
[[gnu::constructor]] void find_search_at_load() { original_search("", ""); }

}  // namespace

// A client starts a method for the first address that has its scheme.
extern "C" [[gnu::visibility("default")]] int BMI_addr_lookup(BMI_addr_t* handle,
                                                              const char* written, char* options) {
  const auto look_up = reinterpret_cast<decltype(&BMI_addr_lookup)>(
      find_original("BMI_addr_lookup", __builtin_return_address(0)));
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
  char* const found = original_search(text, part);
  if (found == text && part == kMethodPrefix) [[unlikely]]
    offer_method(__builtin_return_address(0), text + kMethodPrefix.size());
  return found;
}

}  // namespace sluice::preload
