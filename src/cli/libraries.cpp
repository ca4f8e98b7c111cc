#include "cli/libraries.hpp"

#include <link.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "cli/failure.hpp"

namespace sluice::cli {

std::optional<std::string> loaded_library(std::string_view prefix) {
  struct Search {
    std::string_view prefix;
    const char* found = nullptr;
  } search{prefix};

  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* state) {
        auto& search = *static_cast<Search*>(state);
        const std::string_view path = object->dlpi_name;
        if (!path.substr(path.rfind('/') + 1).starts_with(search.prefix)) return 0;
        search.found = object->dlpi_name;
        return 1;
      },
      &search);
  if (search.found == nullptr) return std::nullopt;
  return search.found;
}

std::string companion_library(std::string_view file_name) {
  const std::string method = loaded_library("libsluice.so").value_or("");
  const std::string path = method.substr(0, method.rfind('/') + 1).append(file_name);
  std::array<char, PATH_MAX> absolute{};
  if (realpath(path.c_str(), absolute.data()) == nullptr) {
    throw Failure("cannot find " + path + "; this Sluice was built or installed without it");
  }
  return absolute.data();
}

void preload(const std::string& path) {
  if (path.find_first_of(" :") != std::string::npos) {
    throw Failure("cannot preload " + path + ": LD_PRELOAD has no way to quote a space or a colon");
  }
  const char* const earlier = std::getenv("LD_PRELOAD");
  const std::string list = earlier != nullptr && *earlier != '\0' ? earlier + (':' + path) : path;
  if (setenv("LD_PRELOAD", list.c_str(), 1) != 0) throw_errno("cannot set LD_PRELOAD");
}

bool is_preloaded(std::string_view path) {
  const char* const list = std::getenv("LD_PRELOAD");
  return list != nullptr && std::string_view{list}.find(path) != std::string_view::npos;
}

}  // namespace sluice::cli
