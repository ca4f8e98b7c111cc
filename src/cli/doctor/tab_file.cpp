// A client's pvfs2tab or fstab: the entries of type pvfs2.
#include <mntent.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <optional>

#include "base/text.hpp"
#include "cli/doctor/config.hpp"
#include "cli/strings.hpp"

namespace sluice::cli::doctor {
namespace {

constexpr std::string_view kEntryForm = "write ib://host:3335/NAME /mount/point pvfs2 defaults 0 0";

struct TabEntry {
  std::string servers;
  std::string mount_point;
  std::string type;
  std::string options;
};

// Through getmntent, like OrangeFS. Nothing for a comment or an empty line.
std::optional<TabEntry> parse_entry(std::string line) {
  line += '\n';
  const std::unique_ptr<FILE, int (*)(FILE*)> stream{fmemopen(line.data(), line.size(), "r"),
                                                     std::fclose};
  std::string fields(line.size() + 1, '\0');
  mntent entry{};
  if (!stream || getmntent_r(stream.get(), &entry, fields.data(),
                             static_cast<int>(fields.size())) == nullptr) {
    return std::nullopt;
  }
  // OrangeFS drops the name of a program in front, as in pvfs2fuse#ib://...
  const std::string source = entry.mnt_fsname;
  return TabEntry{source.substr(source.rfind('#') + 1), entry.mnt_dir, entry.mnt_type,
                  entry.mnt_opts};
}

bool check_file_system_names(Report& report, const Line& line, const std::string& servers) {
  std::string first_name;
  for (const std::string& address : split_at(servers, ',')) {
    const std::string name = address.substr(address.rfind('/') + 1);
    if (first_name.empty()) first_name = name;
    if (std::ranges::count(address, '/') != 3 || name.empty()) {
      report.problem("mount", line.about(address + " must end in one /NAME of a file system"),
                     kEntryForm);
      return false;
    }
    if (name != first_name) {
      report.problem("mount", line.about(text("it names both {} and {}", first_name, name)),
                     "give all alternatives the same file system");
      return false;
    }
  }
  return true;
}

void check_mount_options(Report& report, const Line& line, std::string_view options) {
  constexpr std::string_view kKey = "bmi_opts";
  constexpr std::string_view kOpening = "=\"";
  const std::size_t key = options.find(kKey);
  if (key == std::string_view::npos) return;
  const std::string_view rest = options.substr(key + kKey.size());
  const std::size_t closing = rest.find('"', kOpening.size());
  if (!rest.starts_with(kOpening) || closing == std::string_view::npos ||
      (closing + 1 < rest.size() && rest[closing + 1] != ',')) {
    report.problem("options", line.about(text("OrangeFS cannot read {}", options.substr(key))),
                   rest.ends_with('\r') ? "take the CR off the line's end (dos2unix)"
                                        : "write bmi_opts=\"key=value,...\", with no spaces");
    return;
  }
  check_bmi_options(report, line, rest.substr(kOpening.size(), closing - kOpening.size()));
}

void check_entry(Report& report, const Line& line, const TabEntry& entry) {
  if (!check_plain_text(report, line, entry.servers) ||
      !check_plain_text(report, line, entry.options)) {
    return;
  }
  if (entry.type != "pvfs2") {
    report.problem("mount",
                   line.about(text("OrangeFS skips it: its third field is \"{}\", not pvfs2",
                                   printable(entry.type))),
                   kEntryForm);
    return;
  }
  if (check_address_list(report, line, entry.servers) &&
      check_file_system_names(report, line, entry.servers)) {
    const bool uses_sluice = std::ranges::any_of(
        split_at(entry.servers, ','), [](auto& any) { return is_sluice_scheme(scheme_of(any)); });
    const std::string fact = text("{} is {}", entry.mount_point, entry.servers);
    if (uses_sluice) {
      report.ok("mount", fact);
    } else {
      report.warning("mount", line.about(fact + ", which leaves Sluice unused"),
                     "name the server's ib:// or rdma:// address");
    }
  }
  check_mount_options(report, line, entry.options);
}

// An fstab also has entries for other file systems, some of them with URLs.
bool is_meant_for_orangefs(const TabEntry& entry) {
  const std::string scheme = lowercase(scheme_of(entry.servers));
  return entry.type == "pvfs2" || is_sluice_scheme(scheme) || scheme == "tcp";
}

}  // namespace

void check_tab_file(Report& report, const std::vector<Line>& lines) {
  bool any = false;
  for (const Line& line : lines) {
    const std::optional<TabEntry> entry = parse_entry(line.text);
    if (!entry || !is_meant_for_orangefs(*entry)) continue;
    any = true;
    check_entry(report, line, *entry);
  }
  if (any) return;
  report.problem("file", "it has neither a server's <Defaults> nor an entry of type pvfs2",
                 "name a server's configuration, or a pvfs2tab or fstab");
}

}  // namespace sluice::cli::doctor
