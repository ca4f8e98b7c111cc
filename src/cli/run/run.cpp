#include "cli/run/run.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "cli/libraries.hpp"
#include "cli/run/outlook.hpp"
#include "cli/strings.hpp"

namespace sluice::cli {
namespace {

constexpr int kExitCannotTakeOver = 125;
constexpr int kExitCannotRun = 126;
constexpr int kExitNotFound = 127;

bool is_program(const std::string& path) {
  struct stat file{};
  return stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) && access(path.c_str(), X_OK) == 0;
}

// The file that execvp() would run; empty if there is none.
std::string find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return is_program(name) ? name : "";
  const char* const variable = std::getenv("PATH");
  for (const std::string& folder :
       split_at(variable == nullptr ? "/bin:/usr/bin" : variable, ':')) {
    std::string path = (folder.empty() ? "." : folder) + '/' + name;
    if (is_program(path)) return path;
  }
  return {};
}

// pvfs2-client only supervises. BMI runs in the program that it starts, whose complaints nobody
// would see.
std::string program_that_uses_bmi(std::span<char* const> command) {
  std::string name = command.front();
  if (!('/' + name).ends_with("/pvfs2-client")) return name;

  name += "-core";
  for (std::size_t i = 1; i < command.size(); ++i) {
    const std::string_view word = command[i];
    if (word == "-p" || word == "--path") {
      if (++i < command.size()) name = command[i];
    } else if (word.starts_with("--path=")) {
      name = word.substr(word.find('=') + 1);
    } else if (word.starts_with("-p")) {
      name = word.substr(2);
    }
  }
  return name;
}

// Says whatever stands between the program and Sluice. False if it must not be started.
bool may_start(const std::string& name, const std::string& preload_path) {
  const std::string path = find_program(name);
  if (path.empty()) return true;  // whoever executes it reports that

  const Outlook outlook = assess(path, preload_path);
  if (outlook.verdict == Outlook::Verdict::impossible) {
    std::cerr << "sluice: cannot take over: " << path << ' ' << outlook.reason << '\n';
    return false;
  }
  if (outlook.verdict == Outlook::Verdict::partly) {
    std::cerr << "sluice: only one scheme will work: " << path << ' ' << outlook.reason << '\n';
  }
  if (outlook.verdict == Outlook::Verdict::unknown) {
    std::cerr << "sluice: cannot tell whether Sluice will take over: " << path << ' '
              << outlook.reason
              << ". What it starts or loads gets the preload; look for Sluice's line "
              << "in OrangeFS's log.\n";
  }
  return true;
}

}  // namespace

int run_command(std::span<char* const> command) {
  const std::string preload_path = companion_library("libsluice-preload.so");
  if (!may_start(program_that_uses_bmi(command), preload_path)) return kExitCannotTakeOver;
  preload(preload_path);

  std::vector<char*> argv{command.begin(), command.end()};
  argv.push_back(nullptr);
  execvp(argv.front(), argv.data());
  const int error = errno;
  std::cerr << "sluice: cannot run " << argv.front() << ": " << std::strerror(error) << '\n';
  return error == ENOENT ? kExitNotFound : kExitCannotRun;
}

}  // namespace sluice::cli
