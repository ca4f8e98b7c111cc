#include <unistd.h>

#include <cstdlib>
#include <sstream>

#include "base/text.hpp"
#include "cli/doctor/checks.hpp"
#include "cli/libraries.hpp"
#include "cli/program.hpp"

namespace sluice::cli::doctor {
namespace {

constexpr std::chrono::minutes kLongestTrial{10};

// The cases that GoogleTest began and that neither passed nor were skipped, so also one that
// crashed.
std::vector<std::string> failed_cases(const std::string& output) {
  constexpr std::string_view kBegun = "[ RUN      ] ";
  std::vector<std::string> names;
  std::istringstream lines{output};
  for (std::string line; std::getline(lines, line);) {
    const bool excused = line.starts_with("[       OK ] ") || line.starts_with("[  SKIPPED ] ");
    if (line.starts_with(kBegun)) {
      names.push_back(line.substr(kBegun.size()));
    } else if (excused && !names.empty() &&
               line.substr(kBegun.size()).starts_with(names.back() + " (")) {
      names.pop_back();
    }
  }
  return names;
}

// Stress and perf give their reason in the last line that has one of these beginnings.
std::string last_complaint(const std::string& errors) {
  std::string complaint;
  std::istringstream lines{errors};
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("FAILED: ") || line.starts_with("sluice: "))
      complaint = line.substr(line.find(':'));
  }
  return complaint;
}

void run_trial(Report& report, const std::string& name, const std::vector<std::string>& command) {
  const auto [ending, output, errors] = run_program(command, kLongestTrial);
  report.attach(name, output);
  if (!errors.empty()) report.attach(name + "_log", errors);
  if (ending.clean()) {
    report.ok(name, "passed; the report has its results");
  } else {
    const std::vector<std::string> cases = failed_cases(output);
    const std::string reason =
        cases.empty() ? last_complaint(errors) : ": failed " + list_text(cases);
    report.problem(name, ending.describe() + reason, "its output is in the report");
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
    setenv("GTEST_BRIEF", "0", 1);
    setenv("GTEST_COLOR", "no", 1);
    setenv("GTEST_PRINT_TIME", "1", 1);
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
