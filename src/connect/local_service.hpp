// The sockets through which `sluice stat` and `sluice set` reach a process.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <functional>
#include <optional>
#include <string_view>

#include "connect/socket.hpp"

namespace sluice::connect {

// Status is "sluice/PID/SCHEME", and changes go to "sluice/PID/SCHEME/set". Both are in the
// abstract namespace: there is no file, so a crash leaves nothing.
enum class Service : std::uint8_t { status, changes };

class ServiceAddress {
 public:
  static constexpr std::string_view kPrefix = "sluice/";

  ServiceAddress(pid_t pid, std::string_view scheme, Service service);

  [[nodiscard]] const sockaddr* raw() const { return reinterpret_cast<const sockaddr*>(&address_); }
  [[nodiscard]] socklen_t size() const { return size_; }

 private:
  sockaddr_un address_{};
  socklen_t size_;
};

// Who is at the other end. Abstract sockets have no permissions, so both ends ask this.
std::optional<ucred> peer_credentials(const Descriptor& socket);

// Serves this process's user and root, one caller at a time and each for two seconds at most.
class LocalService : Immovable {
 public:
  using Serve = std::function<Task<>(Socket& caller, ucred who)>;

  LocalService(Loop& loop, Timers& timers);

  Status open(const ServiceAddress& address, Serve serve);
  // Frees the name for the next initialize.
  void close();

 private:
  void await_next_caller();
  void accept_caller();
  Task<> attend(Socket caller, ucred who);

  Loop& loop_;
  Timers& timers_;
  Serve serve_;
  Descriptor listener_;
  std::optional<Watch> watch_;
  Timer deadline_;
  std::optional<Task<>> visit_;
};

}  // namespace sluice::connect
