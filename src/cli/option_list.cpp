#include "cli/option_list.hpp"

#include <sluice.h>

#include <vector>

#include "base/text.hpp"
#include "cli/strings.hpp"

namespace sluice::cli {
namespace {

std::string option_entry(const sluice_option& option, std::string_view format) {
  const bool has_default = *option.default_value != '\0';
  if (format == "markdown") {
    return text("| `{}` | {} | {} |\n", option.key,
                has_default ? text("`{}`", option.default_value) : "", escaped(option.help, "|*<"));
  }
  const std::string setting = text("{}={}", option.key, has_default ? option.default_value : "");
  if (format == "man") return text(".TP\n.B {}\n{}.\n", setting, escaped(option.help, "-"));
  return text("{:<24} {}\n", setting, option.help);
}

}  // namespace

std::string option_list(std::string_view format) {
  std::vector<sluice_option> options(sluice_options(nullptr, 0));
  sluice_options(options.data(), options.size());
  std::string list = format == "markdown" ? "| Key | Default | Meaning |\n|---|---|---|\n" : "";
  for (const sluice_option& option : options) list += option_entry(option, format);
  return list;
}

}  // namespace sluice::cli
