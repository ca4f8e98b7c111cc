#include "cli/doctor/directives.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <utility>

#include "cli/files.hpp"

namespace sluice::cli::doctor {
namespace {

std::vector<Line> join_continued(const std::vector<Line>& lines) {
  std::vector<Line> joined;
  bool continues = false;
  for (const Line& line : lines) {
    if (!continues) joined.push_back({line.file, line.number, ""});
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

class DirectiveReader {
 public:
  explicit DirectiveReader(Report& report) : report_{report} {}

  // IncludePath lasts to the end of its own file, and the environment overrides it.
  void read(const std::vector<Line>& lines) {
    const char* const forced_folder = std::getenv("DC_INCLUDEPATH");
    std::string folder;
    for (Line& line : join_continued(lines)) {
      Directive directive = split_words(std::move(line));
      const std::string key = lowercase(directive.key);
      if (key != "include" && key != "includepath") {
        if (!key.empty()) directives_.push_back(std::move(directive));
      } else if (directive.values.empty()) {
        report_.problem("file", directive.line.about(directive.key + " has no value"),
                        "give it one, with a space before any #");
      } else if (key == "includepath") {
        folder = directive.values.front();
      } else {
        include(directive, forced_folder != nullptr ? forced_folder : folder);
      }
    }
  }

  std::vector<Directive> take() { return std::move(directives_); }

 private:
  void include(const Directive& directive, const std::string& folder) {
    const Line& line = directive.line;
    std::string path = directive.values.front();
    if (!path.starts_with('/') && !folder.empty()) path = folder + '/' + path;
    if (!path.starts_with('/')) {
      report_.warning(
          "include", line.about(path + " is sought in the working directory, not beside this file"),
          "give its whole path, or set IncludePath");
    }
    if (path.find_first_of("*?") == std::string::npos) return include_file(line, path);
    for (const std::string& match : paths_matching(path)) include_file(line, match);
  }

  void include_file(const Line& line, const std::string& path) {
    if (std::ranges::count(open_files_, path) > 0) {
      report_.problem("include", line.about(path + " includes itself"), "take this line out");
      return;
    }
    const auto contents = read_config_file(path);
    if (!contents) {
      report_.problem("include", line.about(contents.error().message),
                      "put the file there, on servers and on clients");
      return;
    }
    report_.note("include", line.about(text("clients too must have {}: a server sends them only "
                                            "the first file",
                                            path)));
    open_files_.push_back(path);
    if (const auto lines = lines_of(report_, *contents, path)) read(*lines);
    open_files_.pop_back();
  }

  Report& report_;
  std::vector<std::string> open_files_;
  std::vector<Directive> directives_;
};

}  // namespace

std::vector<Directive> read_directives(Report& report, const std::vector<Line>& lines) {
  DirectiveReader reader{report};
  reader.read(lines);
  return reader.take();
}

}  // namespace sluice::cli::doctor
