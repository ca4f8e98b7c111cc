#include "cli/doctor/directives.hpp"

#include <cctype>
#include <cstdlib>
#include <utility>

namespace sluice::cli::doctor {
namespace {

std::vector<Line> join_continued(const std::vector<Line>& lines) {
  std::vector<Line> joined;
  bool continues = false;
  for (const Line& line : lines) {
    if (!continues) joined.push_back({line.number, ""});
    std::string& whole = joined.back().text.append(line.text);
    if (whole.ends_with('\r')) whole.pop_back();
    continues = whole.ends_with('\\') && !whole.ends_with("\\\\");
    if (continues) whole.pop_back();
  }
  return joined;
}

// ${NAME} and ${NAME:-fallback} come from the environment.
std::string with_variables(std::string word) {
  for (std::size_t start = 0; (start = word.find("${", start)) != std::string::npos;) {
    const std::size_t end = word.find('}', start);
    if (end == std::string::npos) break;
    const std::string inside = word.substr(start + 2, end - start - 2);
    const std::size_t mark = inside.find(":-");
    const char* const set = std::getenv(inside.substr(0, mark).c_str());
    const std::string fallback = mark == std::string::npos ? "" : inside.substr(mark + 2);
    const std::string value = set != nullptr ? set : fallback;
    word.replace(start, end + 1 - start, value);
    start += value.size();
  }
  return word;
}

// The key is empty if the line has no word.
Directive split_words(Line line) {
  std::vector<std::string> words;
  std::string word;
  char quote = 0;
  std::size_t at = 0;
  for (; at < line.text.size() && (quote != 0 || line.text[at] != '#'); ++at) {
    const char c = line.text[at];
    if (c == '\\' && at + 1 < line.text.size()) {
      word += line.text[++at];
    } else if (quote != 0 ? c == quote : c == '"' || c == '\'') {
      quote = quote != 0 ? '\0' : c;
    } else if (quote != 0 || std::isspace(static_cast<unsigned char>(c)) == 0) {
      word += c;
    } else if (!word.empty()) {
      words.push_back(std::exchange(word, ""));
    }
  }
  if (at == line.text.size() && !word.empty()) words.push_back(std::exchange(word, ""));
  line.text.resize(at);

  Directive directive{std::move(line), words.empty() ? "" : words.front(), {}, word};
  for (std::size_t i = 1; i < words.size(); ++i) {
    directive.values.push_back(with_variables(words[i]));
  }
  return directive;
}

}  // namespace

std::vector<Directive> read_directives(const std::vector<Line>& lines) {
  std::vector<Directive> directives;
  for (Line& line : join_continued(lines)) {
    Directive directive = split_words(std::move(line));
    if (!directive.key.empty()) directives.push_back(std::move(directive));
  }
  return directives;
}

}  // namespace sluice::cli::doctor
