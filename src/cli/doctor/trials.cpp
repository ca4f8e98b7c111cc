#include <unistd.h>

#include <cstdlib>

#include "cli/doctor/checks.hpp"
#include "cli/libraries.hpp"
#include "cli/program.hpp"

namespace sluice::cli::doctor {
namespace {

constexpr std::chrono::minutes kLongestTrial{10};

void run_trial(Report& report, const std::string& name, const std::vector<std::string>& command) {
  const auto [ending, output, errors] = run_program(command, kLongestTrial);
  report.attach(name, output);
  if (!errors.empty()) report.attach(name + "_log", errors);
  if (ending.clean()) {
    report.ok(name, "passed; the report has its results");
  } else {
    report.problem(name, ending.describe(), "its output is in the report; please send that in");
  }
}

// Installed beside the libraries, or among the tests of a build tree.
std::optional<std::string> find_conformance_suite() {
  const std::string method = loaded_library("libsluice.so").value_or("");
  for (const char* place : {"sluice/conformance", "../test/conformance"}) {
    std::string path = method.substr(0, method.rfind('/') + 1) + place;
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

}  // namespace

void run_trials(Report& report, const Usable& way, const std::string& conformance_program) {
  if (const auto suite =
          conformance_program.empty() ? find_conformance_suite() : conformance_program) {
    setenv("SLUICE_TEST_PORT", way.port.c_str(), 1);
    if (way.iwarp) {
      report.note("conformance",
                  "rdma_cm's cases only: the others connect by hand, as iWARP cannot");
    }
    run_trial(report, "conformance",
              {*suite, way.iwarp ? "--gtest_filter=Cm*" : "--gtest_filter=*"});
  } else {
    report.warning("conformance", "skipped: this Sluice was built without the suite",
                   "install libgtest-dev, then configure, make and install again");
  }
  const auto run_own = [&](const std::string& name, std::vector<std::string> flags) {
    flags.insert(flags.begin(),
                 {"/proc/self/exe", name, "--json", "--scheme", way.scheme, "--host", way.host});
    run_trial(report, name, flags);
  };
  run_own("stress", {"--clients", "4", "--count", "20"});
  run_own("perf", {"--duration", "50ms"});
}

}  // namespace sluice::cli::doctor
