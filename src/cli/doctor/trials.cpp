#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "base/descriptor.hpp"
#include "cli/child.hpp"
#include "cli/doctor/checks.hpp"
#include "cli/failure.hpp"
#include "cli/libraries.hpp"

namespace sluice::cli::doctor {
namespace {

constexpr unsigned kLongestTrialSeconds = 600;

// Collects what a child writes to one of its streams.
class Capture {
 public:
  Capture() : file_{memfd_create("output", MFD_CLOEXEC)} {
    if (!file_) throw_errno("cannot keep a program's output");
  }

  void take_over(int stream) const { dup2(file_.number(), stream); }

  [[nodiscard]] std::string contents() const {
    std::ostringstream all;
    all << std::ifstream{text("/proc/self/fd/{}", file_.number())}.rdbuf();
    return all.str();
  }

 private:
  Descriptor file_;
};

void run_trial(Report& report, const std::string& name, std::vector<std::string> command) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  const Capture output;
  const Capture errors;
  const Child::Ending ending = Child{[&]() -> int {
                                 output.take_over(STDOUT_FILENO);
                                 errors.take_over(STDERR_FILENO);
                                 alarm(kLongestTrialSeconds);
                                 execv(arguments.front(), arguments.data());
                                 throw_errno("cannot run " + command.front());
                               }}.wait();
  report.attach(name, output.contents());
  if (std::string log = errors.contents(); !log.empty()) report.attach(name + "_log", log);
  if (ending.clean()) {
    report.ok(name, "passed; the report has its results");
  } else {
    report.problem(name, ending.describe(), "its output is in the report; please send that in");
  }
}

// Beside the libraries if a packager has put it there, or among the tests of a build tree.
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
    run_trial(report, "conformance", {*suite});
  } else {
    report.note("conformance",
                "skipped: it is not built. In a build tree, `make test/conformance`; then name it "
                "with --conformance");
  }
  const auto run_own = [&](const std::string& name, std::vector<std::string> flags) {
    flags.insert(flags.begin(),
                 {"/proc/self/exe", name, "--json", "--scheme", way.scheme, "--host", way.host});
    run_trial(report, name, std::move(flags));
  };
  run_own("stress", {"--clients", "4", "--count", "20"});
  run_own("perf", {"--duration", "50ms"});
}

}  // namespace sluice::cli::doctor
