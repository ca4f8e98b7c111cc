#include "cli/doctor/config.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/bmi_address.hpp"
#include "base/option_syntax.hpp"
#include "base/options.hpp"
#include "cli/strings.hpp"

namespace sluice::cli::doctor {
namespace {

bool begins_server_setting(const Line& line) {
  const std::string lower = lowercase(trimmed(line.text));
  return std::ranges::any_of(
      std::array{"<defaults>", "<aliases>", "bmimodules", "alias ", "include"},
      [&](const char* word) { return lower.starts_with(word); });
}

bool check_one_address(Report& report, const Line& line, const std::string& address) {
  const std::string scheme = scheme_of(address);
  if (scheme.empty()) {
    report.problem("address", line.about(text("\"{}\" is not an address", printable(address))),
                   "write ib://host:port, and join alternatives with one comma and no space");
    return false;
  }
  if (!is_bmi_scheme(scheme)) {
    report.problem("address", line.about(text("BMI has no scheme \"{}\"", printable(scheme))),
                   "write ib://, rdma:// or tcp://, in lower case");
    return false;
  }
  if (scheme == "tcp" && address.find('[') != std::string::npos) {
    report.problem("address", line.about(text("bmi_tcp has no IPv6, and refuses {}", address)),
                   "give tcp:// an IPv4 address, or a name that has one");
    return false;
  }
  if (!is_sluice_scheme(scheme) && scheme != "tcp") return true;
  const auto parsed = parse_bmi_address(address, scheme);
  if (!parsed) report.problem("address", line.about(parsed.error().message), "");
  return parsed.has_value();
}

}  // namespace

std::string scheme_of(std::string_view address) {
  const std::size_t end = address.find("://");
  if (end == std::string_view::npos) return "";
  return std::string{address.substr(0, std::min(end, address.find('-')))};
}

bool is_sluice_scheme(std::string_view scheme) { return scheme == "ib" || scheme == "rdma"; }

bool is_bmi_scheme(std::string_view scheme) {
  constexpr std::array kOthers{"tcp", "ib_exp", "gm", "mx", "portals", "zoid"};
  return is_sluice_scheme(scheme) || std::ranges::count(kOthers, scheme) > 0;
}

std::vector<std::string> split_bmi_list(std::string_view list) {
  if (list.ends_with(',')) list.remove_suffix(1);
  return split_at(list, ',');
}

std::vector<std::string> modules_of(const Directive& line) {
  return split_bmi_list(text("{}", fmt::join(line.values, "")));
}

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
  const std::vector<std::string> addresses = split_at(list, ',');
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

std::optional<Options> check_bmi_options(Report& report, const Line& line,
                                         std::string_view options) {
  constexpr std::string_view kRemedy = "`sluice options` lists the keys";
  const auto parsed = parse_options(options, "");
  if (!parsed) {
    report.problem("options", line.about(parsed.error().message), kRemedy);
    return std::nullopt;
  }
  for (const std::string& complaint : parsed->warnings) {
    report.warning("options", line.about(complaint), kRemedy);
  }
  if (parsed->warnings.empty()) report.ok("options", options);
  check_key_options(report, line, parsed->options);
  return parsed->options;
}

void check_config(Report& report, std::string_view contents) {
  const auto lines = lines_of(report, contents);
  if (!lines) return;
  if (std::ranges::any_of(*lines, begins_server_setting)) {
    check_server_config(report, *lines);
  } else {
    check_tab_file(report, *lines);
  }
}

void check_config_file(Report& report, const std::string& path) {
  if (const auto contents = read_config_file(path)) {
    check_config(report, *contents);
  } else {
    report.problem("file", contents.error().message,
                   "name a server's configuration, or a pvfs2tab or fstab");
  }
}

}  // namespace sluice::cli::doctor
