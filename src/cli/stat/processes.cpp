#include "cli/stat/processes.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <fstream>
#include <set>

#include "cli/files.hpp"
#include "connect/local_service.hpp"

namespace sluice::cli::stat {
namespace {

constexpr timeval kPatience{.tv_sec = 5, .tv_usec = 0};
constexpr std::size_t kLargestAnswer = 256 * kMiB;

sluice::Failure not_the_owner() {
  return failure(Errc::not_permitted, "only its owner and root may look at it");
}

sluice::Failure no_answer(int error_number) {
  if (error_number != EAGAIN) return system_failure(error_number, "cannot ask it");
  return failure(Errc::timed_out, "it has not answered for {} s; is it stopped?", kPatience.tv_sec);
}

Result<Descriptor> call_process(pid_t pid, std::string_view scheme, connect::Service service) {
  auto call = Descriptor::from_call(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
  if (!call) return call;
  for (const int limit : {SO_SNDTIMEO, SO_RCVTIMEO}) {
    setsockopt(call->number(), SOL_SOCKET, limit, &kPatience, sizeof kPatience);
  }
  const connect::ServiceAddress address{pid, scheme, service};
  if (TEMP_FAILURE_RETRY(::connect(call->number(), address.raw(), address.size())) != 0) {
    return no_answer(errno);
  }
  // Anybody may take any abstract name.
  const std::optional<ucred> who = connect::peer_credentials(*call);
  if (!who || who->pid != pid) {
    return failure(Errc::address_in_use, "another process holds the name of its socket");
  }
  if (who->uid != geteuid() && geteuid() != 0) return not_the_owner();
  return call;
}

Result<std::string> read_answer(const Descriptor& call) {
  std::string answer;
  std::array<char, 64 * 1024> block{};
  while (answer.size() < kLargestAnswer) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(call.number(), block.data(), block.size()));
    if (count < 0) return no_answer(errno);
    if (count == 0) break;
    answer.append(block.data(), static_cast<std::size_t>(count));
  }
  return answer;
}

bool shares_namespace(std::string_view kind, pid_t pid) {
  const auto namespace_of = [&](const std::string& process) {
    std::array<char, PATH_MAX> name{};
    const std::string link = text("/proc/{}/ns/{}", process, kind);
    return std::string{readlink(link.c_str(), name.data(), name.size() - 1) > 0 ? name.data() : ""};
  };
  return namespace_of(std::to_string(pid)) == namespace_of("self");
}

std::string program_of(pid_t pid) { return printable(first_line_of(text("/proc/{}/comm", pid))); }

std::vector<pid_t> listed_processes_now() {
  std::ifstream sockets{"/proc/net/unix"};
  return listed_processes(sockets);
}

// It may only just have ended, or the name may hold a process id of another namespace.
bool still_runs_sluice(pid_t pid, const Error& silence) {
  return silence.code != Errc::address_in_use &&
         std::ranges::binary_search(listed_processes_now(), pid);
}

// Why a process has no status socket.
sluice::Failure explain_silence(pid_t pid) {
  if (kill(pid, 0) != 0 && errno == ESRCH) return failure(Errc::unreachable, "there is none");
  std::ifstream maps{text("/proc/{}/maps", pid)};
  if (!maps) return not_the_owner();
  bool loaded = false;
  for (std::string line; !loaded && std::getline(maps, line);) {
    loaded = line.find("/libsluice.so") != std::string::npos;
  }
  if (!loaded) {
    return failure(Errc::unreachable,
                   "it has not loaded libsluice, so no preload took; start it with `sluice run`, "
                   "and after sudo rather than before it, which drops LD_PRELOAD");
  }
  if (!shares_namespace("net", pid)) {
    // Its socket's name holds the process id that it has in there.
    return failure(Errc::unreachable,
                   "it is in another network namespace; run this inside, with nsenter -t {} {}-n "
                   "-p -m, and name no process",
                   pid, shares_namespace("user", pid) ? "" : "-U --preserve-credentials ");
  }
  return failure(Errc::unreachable,
                 "it has loaded libsluice but runs neither ib:// nor rdma://; it has used no such "
                 "address yet, or the method could not start or take over (see its log)");
}

}  // namespace

std::vector<pid_t> listed_processes(std::istream& sockets) {
  const std::string marker = text(" @{}", connect::ServiceAddress::kPrefix);
  std::set<pid_t> pids;
  for (std::string line; std::getline(sockets, line);) {
    const std::size_t name = line.find(marker);
    if (name == std::string::npos) continue;
    const std::string_view rest = std::string_view{line}.substr(name + marker.size());
    if (const auto pid = parse_decimal(rest.substr(0, rest.find('/')), INT_MAX); pid > 0U) {
      pids.insert(static_cast<pid_t>(*pid));
    }
  }
  return {pids.begin(), pids.end()};
}

Result<std::vector<Sample>> sample_process(pid_t pid) {
  std::vector<Sample> samples;
  for (const char* scheme : {"ib", "rdma"}) {
    auto sample = call_process(pid, scheme, connect::Service::status)
                      .and_then(read_answer)
                      .and_then(parse_snapshot);
    if (!sample && sample.error().code == Errc::refused) continue;
    if (!sample) return forward_failure(sample);
    sample->pid = pid;
    sample->program = program_of(pid);
    samples.push_back(std::move(*sample));
  }
  if (samples.empty()) return explain_silence(pid);
  return samples;
}

Result<std::string> send_change(pid_t pid, std::string_view scheme, std::string_view request) {
  const auto call = call_process(pid, scheme, connect::Service::changes);
  if (!call) return forward_failure(call);
  const ssize_t sent = send(call->number(), request.data(), request.size(), MSG_NOSIGNAL);
  if (sent < 0 || shutdown(call->number(), SHUT_WR) != 0) return no_answer(errno);
  return read_answer(*call);
}

Survey survey(const std::vector<pid_t>& named) {
  const std::vector<pid_t> pids = named.empty() ? listed_processes_now() : named;
  Survey found;
  for (const pid_t pid : std::set(pids.begin(), pids.end())) {
    if (const auto samples = sample_process(pid)) {
      found.samples.insert(found.samples.end(), samples->begin(), samples->end());
    } else if (!named.empty() || still_runs_sluice(pid, samples.error())) {
      found.unreadable.push_back({pid, program_of(pid), samples.error().message});
    }
  }
  return found;
}

}  // namespace sluice::cli::stat
