#include "cli/child.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "cli/failure.hpp"
#include "cli/units.hpp"

namespace sluice::cli {
namespace {

[[noreturn]] void live(pid_t parent, const std::function<int()>& main) noexcept {
  // If the parent died before the request was made, no signal will come.
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) _exit(kExitFailure);
  int status = kExitFailure;
  try {
    status = main();
  } catch (const std::exception& error) {
    fmt::print(stderr, "sluice: {}\n", error.what());
  }
  std::exit(status);
}

pid_t start(const std::function<int()>& main) {
  std::fflush(nullptr);           // Or both processes would print what is buffered.
  std::signal(SIGCHLD, SIG_DFL);  // An inherited SIG_IGN would discard the child's status.
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid < 0) throw_errno("cannot start a process");
  if (pid == 0) live(parent, main);
  return pid;
}

}  // namespace

bool Child::Ending::killed() const { return WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL; }

std::string Child::Ending::describe() const {
  if (WIFEXITED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  return fmt::format("died of signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

Child::Child(const std::function<int()>& main) : pid_(start(main)) {}

Child::~Child() {
  signal(SIGKILL);
  reap(0);
}

void Child::signal(int number) const {
  if (!ending_) ::kill(pid_, number);
}

std::optional<Child::Ending> Child::poll() {
  reap(WNOHANG);
  return ending_;
}

Child::Ending Child::wait() {
  reap(0);
  if (!ending_) throw_errno("cannot wait for a process");
  return *ending_;
}

Child::Ending Child::kill() {
  signal(SIGKILL);
  return wait();
}

void Child::reap(int wait_options) {
  if (ending_) return;
  int status = 0;
  rusage usage{};
  if (TEMP_FAILURE_RETRY(wait4(pid_, &status, wait_options, &usage)) != pid_) return;
  ending_ = {.status = status,
             .peak_resident_bytes = static_cast<std::uint64_t>(usage.ru_maxrss) * kKiB};
}

}  // namespace sluice::cli
