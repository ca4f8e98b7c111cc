#include <cerrno>
#include <list>
#include <utility>

#include "connect/tcp_handshake.hpp"
#include "connect/transports.hpp"

namespace sluice::connect {
namespace {

class TcpListener : Immovable {
 public:
  TcpListener(ConnectionManager& manager, PortNotes& notes, Descriptor socket)
      : manager_{manager},
        notes_{notes},
        socket_{std::move(socket)},
        watch_{manager.loop(), socket_.number(), Interest::read, [this] { accept_one(); }},
        resume_{[this] { watch_.start(); }} {
    watch_.start();
  }

 private:
  // One for each round of the loop, so that handshakes under way move on in a storm of callers.
  void accept_one() {
    if (!manager_.has_room_for_handshake()) {
      pause();
      return;
    }
    SocketAddress remote;
    Descriptor accepted = accept_from(remote);
    if (accepted) {
      manager_.take_call(remote.endpoint(), [&](Call& call) {
        return shake_as_acceptor(call, Socket{manager_.loop(), std::move(accepted)}, notes_);
      });
    } else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
      const Failure failed = system_failure(errno, "cannot accept a connection");
      manager_.engine().runtime().log.write(LogLevel::warning, "{}", failed.value().message);
      pause();
    }
  }

  Descriptor accept_from(SocketAddress& remote) {
    const auto outside = manager_.loop().unlocked();
    socklen_t size = sizeof(sockaddr_storage);
    return Descriptor{accept4(socket_.number(), remote.raw(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC)};
  }

  // Callers wait in the kernel's backlog meanwhile.
  void pause() {
    watch_.stop();
    manager_.engine().runtime().timers.start(resume_, std::chrono::milliseconds{50});
  }

  ConnectionManager& manager_;
  PortNotes& notes_;
  Descriptor socket_;
  Watch watch_;
  Timer resume_;
};

class TcpTransport final : public Transport {
 public:
  explicit TcpTransport(ConnectionManager& manager) : Transport{manager} {}

  void close_listeners() override { listeners_.clear(); }

  Task<> dial(Call& call, SocketAddress remote) override {
    try {
      co_await dial_once(call, remote);
      co_return;
    } catch (const WrongPort& wrong) {
      call.engine().runtime().log.write(LogLevel::info, "{}: {}", call.remote(), wrong.what());
    }
    co_await dial_once(call, remote);
  }

 private:
  Status add_listener(const SocketAddress& local, Absence absence) override {
    return Socket::listen(local, absence).map([&](Descriptor socket) {
      listeners_.emplace_back(manager(), notes_, std::move(socket));
    });
  }

  Task<> dial_once(Call& call, SocketAddress remote) {
    call.set_step("connecting");
    std::optional<Socket> socket;
    const std::optional<IpAddress> source =
        call.route() ? call.route()->source_toward(remote.endpoint().address) : std::nullopt;
    try {
      socket.emplace(co_await Socket::connect(manager().loop(), remote, source));
    } catch (const CallError& thrown) {
      if (!call.identity().redials() || thrown.error.code != Errc::refused) throw;
      throw SessionGone{thrown.error.message};
    }
    Task<> handshake = shake_as_connector(call, std::move(*socket), notes_);
    co_await handshake;
  }

  PortNotes notes_;
  std::list<TcpListener> listeners_;
};

}  // namespace

Result<std::unique_ptr<Transport>> make_tcp_transport(ConnectionManager& manager) {
  return std::make_unique<TcpTransport>(manager);
}

}  // namespace sluice::connect
