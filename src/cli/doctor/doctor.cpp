#include "cli/doctor/doctor.hpp"

#include <cstdio>
#include <fstream>

#include "base/option_syntax.hpp"
#include "cli/doctor/checks.hpp"
#include "cli/doctor/config.hpp"
#include "cli/fabric.hpp"
#include "cli/failure.hpp"

namespace sluice::cli::doctor {
namespace {

// The whole list if it has none.
std::string entry_for_sluice(const std::string& addresses) {
  for (const std::string_view entry : split_items(addresses)) {
    if (is_sluice_scheme(scheme_of(entry))) return std::string{entry};
  }
  return addresses;
}

void examine(Report& report, const Settings& settings) {
  if (!settings.config.empty()) return check_config_file(report, settings.config);
  describe_system(report);
  if (settings.pid) return check_process(report, static_cast<pid_t>(*settings.pid));

  const std::optional<Options> written = check_options(report);
  if (!written) return;
  if (!settings.cluster.empty()) return check_cluster(report, *written, settings.cluster);
  const std::optional<Options> options = check_keys(report, *written);
  if (!options) return;
  if (settings.address) {
    check_peer(report, *options, *settings.address);
    return;
  }

  const std::optional<Usable> way = check_host(report, *options);
  if (settings.full && way) run_trials(report, *way, settings.conformance);
}

}  // namespace

int run(const Settings& settings) {
  if (settings.address) check_address(entry_for_sluice(*settings.address));
  if (settings.soft) {
    FabricSettings fabric;
    fabric.soft = true;
    choose_adapter(fabric);
  }
  // Opened first, so that a bad path does not waste a long run.
  const std::string path =
      settings.report_path.empty() && settings.full ? kDefaultReportPath : settings.report_path;
  std::ofstream file;
  if (!path.empty()) file.open(path);
  if (!file) throw_errno("cannot write " + path);

  Report report{!settings.json};
  examine(report, settings);

  std::string ending = text("\n{}\n", report.summary());
  if (file.is_open()) {
    if (!(file << report.to_json() << std::flush)) throw_errno("cannot write " + path);
    ending += text("The report is in {}.\n", path);
  }
  std::fputs((settings.json ? report.to_json() : ending).c_str(), stdout);
  return report.count(Level::problem) == 0 ? kExitSuccess : kExitFailure;
}

}  // namespace sluice::cli::doctor
