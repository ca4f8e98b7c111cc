#include "cli/program.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>

#include "base/descriptor.hpp"
#include "cli/failure.hpp"

namespace sluice::cli {
namespace {

// Collects what a child writes to one of its streams. Unlike a pipe, it never fills.
class Capture {
 public:
  Capture() : file_{memfd_create("output", MFD_CLOEXEC)} {
    if (!file_) throw_errno("cannot keep a program's output");
  }

  void take_over(int stream) const { dup2(file_.number(), stream); }

  [[nodiscard]] std::string contents() const {
    std::string all(static_cast<std::size_t>(lseek(file_.number(), 0, SEEK_END)), '\0');
    if (pread(file_.number(), all.data(), all.size(), 0) < 0) {
      throw_errno("cannot read a program's output");
    }
    return all;
  }

 private:
  Descriptor file_;
};

}  // namespace

void execute(const std::string& path, std::vector<std::string> arguments) {
  std::vector<char*> words;
  words.reserve(arguments.size() + 1);
  for (std::string& word : arguments) words.push_back(word.data());
  words.push_back(nullptr);
  std::fflush(nullptr);
  execv(path.c_str(), words.data());
  throw_errno("cannot run " + path);
}

Transcript run_program(const std::vector<std::string>& command, std::chrono::seconds time_limit) {
  const Capture output;
  const Capture errors;
  Child child{[&]() -> int {
    output.take_over(STDOUT_FILENO);
    errors.take_over(STDERR_FILENO);
    alarm(static_cast<unsigned>(time_limit.count()));
    execute(command.front(), command);
  }};
  return {child.wait(), output.contents(), errors.contents()};
}

}  // namespace sluice::cli
