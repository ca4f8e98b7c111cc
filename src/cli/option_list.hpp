#pragma once

#include <string>
#include <string_view>

namespace sluice::cli {

// The library's options as "text", as a "markdown" table, or as paragraphs of a "man" page.
std::string option_list(std::string_view format);

}  // namespace sluice::cli
