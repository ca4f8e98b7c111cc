#include "test/method/process.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <utility>

namespace sluice::api_test {
namespace {

constexpr int kOrderSocket = 3;

int failures_so_far() {
  return testing::UnitTest::GetInstance()->current_test_info()->result()->total_part_count();
}

// Ends with the other side's message or its exit. Only a child that hangs takes this long.
bool hear_from(int socket) {
  pollfd watched{socket, POLLIN, 0};
  return poll(&watched, 1, static_cast<int>((kPatience + 40s) / 1ms)) == 1;
}

}  // namespace

// NOLINTBEGIN(concurrency-mt-unsafe): there is one thread.
Process::Process(const Environment& environment) : log_{memfd_create("log", 0)} {
  std::array<int, 2> ends{};
  if (log_ < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) != 0) {
    throw std::runtime_error{"no descriptors for a child"};
  }
  static_cast<void>(std::fflush(nullptr));
  pid_ = fork();
  if (pid_ < 0) throw std::runtime_error{"cannot fork"};
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(log_, STDERR_FILENO);
    dup2(ends[1], kOrderSocket);
    std::vector<int> inherited;  // glibc 2.28 has no closefrom().
    for (const auto& open : std::filesystem::directory_iterator{"/proc/self/fd"}) {
      inherited.push_back(std::stoi(open.path().filename()));
    }
    for (const int descriptor : inherited) {
      if (descriptor > kOrderSocket) close(descriptor);
    }
    setenv("SLUICE_OPTIONS", environment.options.c_str(), 1);
    setenv("SLUICE_SOFT", environment.soft.c_str(), 1);
    obey(kOrderSocket);
  }
  close(ends[1]);
  socket_ = ends[0];
}

void Process::obey(int socket) {
  int failures = failures_so_far();
  const auto failed_anew = [&] { return std::exchange(failures, failures_so_far()) != failures; };
  {
    Node node;
    for (Order order{}; TEMP_FAILURE_RETRY(read(socket, &order, sizeof order)) > 0;) {
      if (order.call == nullptr) break;
      Reply reply{};
      try {
        reply.result = order.call(node, order.closure);
      } catch (const std::exception& thrown) {
        ADD_FAILURE() << thrown.what();
        reply.threw = true;
      }
      reply.failed = failed_anew();
      TEMP_FAILURE_RETRY(::send(socket, &reply, sizeof reply, MSG_NOSIGNAL));
    }
    BMI_finalize();
  }
  std::exit(failed_anew() ? 1 : 0);
}
// NOLINTEND(concurrency-mt-unsafe)

Process::~Process() {
  if (busy_) kill();
  if (pid_ != 0) {
    resume();
    send_order({});
    await_exit();
  }
  EXPECT_EQ(log().find("internal error"), std::string::npos) << "an invariant was broken";
  if (testing::Test::HasFailure() || std::uncaught_exceptions() > 0) {
    static_cast<void>(std::printf("--- a child's log:\n%s", log().c_str()));
  }
  close(socket_);
  close(log_);
}

void Process::send_order(const Order& order) {
  busy_ = true;
  ::send(socket_, &order, sizeof order, MSG_NOSIGNAL);
}

Process::Parcel Process::wait(Where where) {
  Reply reply{};
  const bool replied = hear_from(socket_) && read(socket_, &reply, sizeof reply) == sizeof reply;
  busy_ = !replied;
  if (!replied || reply.failed) {
    ADD_FAILURE_AT(where.file_name(), static_cast<int>(where.line()))
        << (replied ? "this step failed in the child; see above" : "the child died or hangs");
  }
  if (!replied || reply.threw) throw std::runtime_error{"the test cannot go on"};
  return reply.result;
}

int Process::listen(const Text& methods, const Text& addresses, int flags) {
  return run([=](Node&) {
    return BMI_initialize(methods.c_str(), addresses.c_str(),
                          BMI_INIT_SERVER | BMI_AUTO_REF_COUNT | flags, nullptr);
  });
}

int Process::look_up(const Text& address) {
  return run([=](Node& node) {
    if (BMI_get_info(0, BMI_CHECK_INIT, nullptr) != 0) {
      BMI_finalize();
      EXPECT_EQ(BMI_initialize(nullptr, nullptr, 0, nullptr), 0);
    }
    return BMI_addr_lookup(&node.peer, address.c_str(), nullptr);
  });
}

Ticket Process::send(const Message& message) {
  return run([=](Node& node) { return node.send(message); });
}

Ticket Process::send_unexpected(const Message& message) {
  return run([=](Node& node) { return node.send_unexpected(message); });
}

Ticket Process::receive(const Message& message) {
  return run([=](Node& node) { return node.receive(message); });
}

void Process::cancel(Ticket ticket) {
  run([=](Node& node) { node.cancel(ticket); });
}

int Process::finish(Ticket ticket, Where where) {
  return run([=](Node& node) { return node.finish(ticket); }, where);
}

void Process::finish_all(Where where) {
  run([](Node& node) { node.finish_all(); }, where);
}

bool Process::is_reported(Ticket ticket) {
  return run([=](Node& node) { return node.is_reported(ticket); });
}

BMI_addr_t Process::take_unexpected(const Message& message, Where where) {
  return run([=](Node& node) { return node.take_unexpected(message); }, where);
}

std::uint64_t Process::counter(const char* name) {
  return run([name = Text{name}](Node&) { return api_test::counter(name.c_str()); });
}

void Process::signal(int number) const {
  if (pid_ > 0) ::kill(pid_, number);
}

void Process::stop() const {
  signal(SIGSTOP);
  waitpid(pid_, nullptr, WUNTRACED);
}

void Process::resume() const { signal(SIGCONT); }

void Process::kill() {
  signal(SIGKILL);
  if (pid_ > 0) waitpid(std::exchange(pid_, 0), nullptr, 0);
  busy_ = false;
}

void Process::daemonize() {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t heir = run([](Node&) {
    if (fork() != 0) _exit(0);
    return getpid();
  });
  waitpid(std::exchange(pid_, heir), nullptr, 0);
}

void Process::await_exit() {
  if (!hear_from(socket_)) signal(SIGKILL);
  int status = -1;
  waitpid(std::exchange(pid_, 0), &status, 0);
  busy_ = false;
  EXPECT_EQ(status, 0) << "a child ended badly";
}

std::string Process::log() const {
  std::string text(static_cast<std::size_t>(lseek(log_, 0, SEEK_CUR)), '\0');
  return pread(log_, text.data(), text.size(), 0) < 0 ? "" : text;
}

std::string Process::complaints() const {
  std::istringstream lines{log()};
  std::string kept;
  for (std::string line; std::getline(lines, line);) {
    if (line.find("had a choice") == std::string::npos) kept += line + '\n';
  }
  return kept;
}

bool Process::logs(const std::string& words) const {
  const auto deadline = Clock::now() + 20s;
  while (log().find(words) == std::string::npos) {
    if (Clock::now() > deadline) return false;
    std::this_thread::sleep_for(5ms);
  }
  return true;
}

}  // namespace sluice::api_test
