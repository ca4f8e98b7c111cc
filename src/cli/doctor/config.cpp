#include "cli/doctor/config.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "base/bmi_address.hpp"
#include "base/option_syntax.hpp"
#include "base/options.hpp"

namespace sluice::cli::doctor {
namespace {

constexpr std::size_t kLargestConfig = 16 * sluice::kMiB;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

std::vector<std::string> split_at(std::string_view whole, char divider) {
  std::vector<std::string> pieces;
  for (std::size_t start = 0; start <= whole.size(); start += pieces.back().size() + 1) {
    pieces.emplace_back(whole.substr(start, whole.find(divider, start) - start));
  }
  return pieces;
}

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

bool begins_server_setting(const Line& line) {
  const std::string lower = lowercase(trimmed(line.text));
  return std::ranges::any_of(std::array{"<defaults>", "<aliases>", "bmimodules", "alias "},
                             [&](const char* word) { return lower.starts_with(word); });
}

bool check_one_address(Report& report, const Line& line, const std::string& address) {
  const std::string scheme = scheme_of(address);
  if (scheme.empty()) {
    report.problem("address", line.about(text("\"{}\" is not an address", printable(address))),
                   "write ib://host:port, and join alternatives with one comma and no space");
    return false;
  }
  if (!is_sluice_scheme(scheme) && scheme != "tcp") {
    const bool known = scheme == "gm" || scheme == "mx" || scheme == "portals" || scheme == "zoid";
    if (!known) {
      report.problem("address", line.about(text("BMI has no scheme \"{}\"", printable(scheme))),
                     "write ib://, rdma:// or tcp://, in lower case");
    }
    return known;
  }
  const auto parsed = parse_bmi_address(address, scheme);
  if (!parsed) report.problem("address", line.about(parsed.error().message), "");
  return parsed.has_value();
}

}  // namespace

std::string Line::about(std::string_view fact) const {
  return sluice::text("line {}: {}", number, fact);
}

std::vector<std::string> split_at_commas(std::string_view list) { return split_at(list, ','); }

std::string scheme_of(std::string_view address) {
  const std::size_t end = address.find("://");
  if (end == std::string_view::npos) return "";
  return std::string{address.substr(0, std::min(end, address.find('-')))};
}

bool is_sluice_scheme(std::string_view scheme) { return scheme == "ib" || scheme == "rdma"; }

bool check_plain_text(Report& report, const Line& line, std::string_view value) {
  if (std::ranges::all_of(value, [](unsigned char c) { return c < 0x80; })) return true;
  report.problem("file",
                 line.about(text("\"{}\" is not plain ASCII: a curly quote, a dash or a no-break "
                                 "space may have been pasted in",
                                 printable(trimmed(value)))),
                 "type it again");
  return false;
}

bool check_address_list(Report& report, const Line& line, std::string_view list) {
  const std::vector<std::string> addresses = split_at_commas(list);
  bool sound = true;
  for (const std::string& address : addresses) sound &= check_one_address(report, line, address);

  const auto is_ours = [](const std::string& any) { return is_sluice_scheme(scheme_of(any)); };
  if (sound && !is_ours(addresses.front()) && std::ranges::any_of(addresses, is_ours)) {
    report.warning("address",
                   line.about(text("{}:// stands first, so a client starts that method, not Sluice",
                                   scheme_of(addresses.front()))),
                   "put the ib:// or rdma:// address first, if all clients have an adapter");
  }
  return sound;
}

void check_bmi_options(Report& report, const Line& line, std::string_view options) {
  constexpr std::string_view kRemedy = "`sluice options` lists the keys";
  const auto parsed = parse_options(options, "");
  if (!parsed) {
    report.problem("options", line.about(parsed.error().message), kRemedy);
    return;
  }
  for (const std::string& complaint : parsed->warnings) {
    report.warning("options", line.about(complaint), kRemedy);
  }
  if (parsed->warnings.empty()) report.ok("options", options);
}

void check_config(Report& report, std::string_view contents) {
  if (!check_encoding(report, contents)) return;
  if (contents.starts_with(kByteOrderMark)) contents.remove_prefix(kByteOrderMark.size());
  std::vector<Line> lines;
  for (std::string& line : split_at(contents, '\n')) {
    lines.push_back({lines.size() + 1, std::move(line)});
  }
  if (std::ranges::any_of(lines, begins_server_setting)) {
    check_server_config(report, lines);
  } else {
    check_tab_file(report, lines);
  }
}

void check_config_file(Report& report, const std::string& path) {
  std::ifstream file{path, std::ios::binary};
  std::string contents(kLargestConfig, '\0');
  if (!file || file.read(contents.data(), kLargestConfig).bad()) {
    report.problem("file", text("cannot read {}: {}", path, std::strerror(errno)),
                   "name a server's configuration, or a pvfs2tab or fstab");
  } else if (!file.eof()) {
    report.problem("file", text("{} is larger than {}", path, size_text(kLargestConfig)),
                   "name a server's configuration, or a pvfs2tab or fstab");
  } else {
    contents.resize(static_cast<std::size_t>(file.gcount()));
    check_config(report, contents);
  }
}

}  // namespace sluice::cli::doctor
