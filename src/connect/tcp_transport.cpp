#include <cerrno>
#include <list>
#include <utility>

#include "connect/tcp_handshake.hpp"
#include "connect/transports.hpp"

namespace sluice::connect {
namespace {

class TcpListener : Immovable {
 public:
  TcpListener(Switchboard& switchboard, Descriptor socket)
      : switchboard_{switchboard},
        socket_{std::move(socket)},
        watch_{switchboard.loop(), socket_.number(), Interest::read, [this] { accept_one(); }},
        resume_{[this] { watch_.start(); }} {
    watch_.start();
  }

 private:
  // One for each round of the loop, so that a storm of callers leaves the lock free now and then.
  void accept_one() {
    if (!switchboard_.has_room_for_handshake()) {
      pause();
      return;
    }
    SocketAddress remote;
    socklen_t size = sizeof(sockaddr_storage);
    Descriptor accepted{
        accept4(socket_.number(), remote.raw(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC)};
    if (accepted) {
      switchboard_.take_call(remote.endpoint(), [&](Call& call) {
        return shake_as_acceptor(call, Socket{switchboard_.loop(), std::move(accepted)});
      });
    } else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
      const Failure failed = system_failure(errno, "cannot accept a connection");
      switchboard_.engine().basics().log.write(LogLevel::warning, "{}", failed.value().message);
      pause();
    }
  }

  // Callers wait in the kernel's backlog meanwhile.
  void pause() {
    watch_.stop();
    switchboard_.engine().basics().timers.start(resume_, std::chrono::milliseconds{50});
  }

  Switchboard& switchboard_;
  Descriptor socket_;
  Watch watch_;
  Timer resume_;
};

class TcpTransport final : public Transport {
 public:
  explicit TcpTransport(Switchboard& switchboard) : switchboard_{switchboard} {}

  Status listen(const SocketAddress& local) override {
    return Socket::listen(local).map(
        [&](Descriptor socket) { listeners_.emplace_back(switchboard_, std::move(socket)); });
  }

  Task<> dial(Call& call, SocketAddress remote) override {
    Socket socket = co_await Socket::connect(switchboard_.loop(), remote);
    Task<> handshake = shake_as_connector(call, std::move(socket));
    co_await handshake;
  }

 private:
  Switchboard& switchboard_;
  std::list<TcpListener> listeners_;
};

}  // namespace

Result<std::unique_ptr<Transport>> make_tcp_transport(Switchboard& switchboard) {
  return std::make_unique<TcpTransport>(switchboard);
}

}  // namespace sluice::connect
