#include "connect/local_service.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <utility>

namespace sluice::connect {
namespace {

constexpr int kWaitingCallers = 16;
constexpr Duration kLongestVisit = std::chrono::seconds{2};

}  // namespace

ServiceAddress::ServiceAddress(pid_t pid, std::string_view scheme, Service service) {
  address_.sun_family = AF_UNIX;
  const std::size_t length =
      text("{}{}/{}{}", kPrefix, pid, scheme, service == Service::changes ? "/set" : "")
          .copy(&address_.sun_path[1], sizeof address_.sun_path - 1);
  size_ = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
}

std::optional<ucred> peer_credentials(const Descriptor& socket) {
  ucred who{};
  socklen_t size = sizeof who;
  if (getsockopt(socket.number(), SOL_SOCKET, SO_PEERCRED, &who, &size) != 0) return std::nullopt;
  return who;
}

LocalService::LocalService(Loop& loop, Timers& timers)
    : loop_{loop}, timers_{timers}, deadline_{[this] { await_next_caller(); }} {}

Status LocalService::open(const ServiceAddress& address, Serve serve) {
  constexpr std::string_view kAttempt = "cannot open a socket for `sluice stat` or `sluice set`";
  auto listener = Descriptor::from_call(
      socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), kAttempt);
  if (!listener) return forward_failure(listener);
  if (bind(listener->number(), address.raw(), address.size()) != 0 ||
      listen(listener->number(), kWaitingCallers) != 0) {
    return system_failure(errno, kAttempt);
  }
  listener_ = std::move(*listener);
  serve_ = std::move(serve);
  watch_.emplace(loop_, listener_.number(), Interest::read, [this] { accept_caller(); }).start();
  return {};
}

void LocalService::close() {
  deadline_.stop();
  visit_.reset();
  watch_.reset();
  listener_.close();
}

void LocalService::await_next_caller() {
  visit_.reset();
  watch_.value().start();
}

void LocalService::accept_caller() {
  // Whatever goes wrong from here on, a lack of descriptors included, the deadline starts afresh.
  watch_.value().stop();
  timers_.start(deadline_, kLongestVisit);

  Descriptor caller{accept4(listener_.number(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
  if (!caller) return;
  const std::optional<ucred> who = peer_credentials(caller);
  if (who && (who->uid == geteuid() || who->uid == 0)) {
    visit_.emplace(attend(Socket{loop_, std::move(caller)}, *who)).start();
  } else {
    timers_.start(deadline_, {});
  }
}

Task<> LocalService::attend(Socket caller, ucred who) {
  try {
    co_await serve_(caller, who);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it sees the socket close.
  }
  timers_.start(deadline_, {});
}

}  // namespace sluice::connect
