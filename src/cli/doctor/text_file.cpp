#include "cli/doctor/text_file.hpp"

#include <array>
#include <cerrno>
#include <fstream>

#include "cli/strings.hpp"

namespace sluice::cli::doctor {
namespace {

constexpr std::size_t kLargestConfig = 16 * sluice::kMiB;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

bool check_encoding(Report& report, std::string_view contents) {
  if (contents.find('\0') != std::string_view::npos) {
    report.problem("file",
                   "it holds NUL bytes, so it is UTF-16 or not text; OrangeFS reads neither",
                   "save it as plain text (iconv -f UTF-16 -t ASCII)");
    return false;
  }
  if (trimmed(contents).find('\r') != std::string_view::npos &&
      trimmed(contents).find('\n') == std::string_view::npos) {
    report.problem("file", "its lines end in CR alone, so OrangeFS sees only one",
                   "convert it (tr '\\r' '\\n')");
    return false;
  }
  if (contents.starts_with(kByteOrderMark)) {
    const bool spoils_nothing = contents.find_first_of("#\r\n") == kByteOrderMark.size();
    report.add(spoils_nothing ? Level::warning : Level::problem, "file",
               "it begins with a byte order mark, which spoils line 1 for OrangeFS",
               "save it without one (dos2unix)");
  }
  return true;
}

}  // namespace

std::string Line::about(std::string_view fact) const {
  return sluice::text("line {}: {}", number, fact);
}

Result<std::string> read_config_file(const std::string& path) {
  std::ifstream file{path, std::ios::binary};
  std::string contents;
  for (std::array<char, 4096> block{}; file && contents.size() <= kLargestConfig;) {
    file.read(block.data(), block.size());
    contents.append(block.data(), static_cast<std::size_t>(file.gcount()));
  }
  if (contents.size() > kLargestConfig) {
    return failure(Errc::invalid_argument, "{} is larger than {}", path, size_text(kLargestConfig));
  }
  if (!file.eof()) return system_failure(errno, "cannot read " + path);
  return contents;
}

std::optional<std::vector<Line>> lines_of(Report& report, std::string_view contents) {
  if (!check_encoding(report, contents)) return std::nullopt;
  if (contents.starts_with(kByteOrderMark)) contents.remove_prefix(kByteOrderMark.size());
  std::vector<Line> lines;
  for (std::string& line : split_at(contents, '\n')) {
    lines.push_back({lines.size() + 1, std::move(line)});
  }
  return lines;
}

}  // namespace sluice::cli::doctor
