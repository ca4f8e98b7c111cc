// The syntax of a server's configuration: words, quotes, comments and variables.
#pragma once

#include <string>
#include <vector>

#include "cli/doctor/text_file.hpp"

namespace sluice::cli::doctor {

struct Directive {
  Line line;  // Joined with its continuations, and without its comment.
  std::string key;
  std::vector<std::string> values;
  std::string lost;  // OrangeFS drops a word that a comment follows with no space between.
};

std::vector<Directive> read_directives(const std::vector<Line>& lines);

}  // namespace sluice::cli::doctor
