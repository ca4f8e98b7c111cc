#pragma once

#include <optional>
#include <string>

#include "connect/loop.hpp"
#include "connect/socket_address.hpp"
#include "connect/task.hpp"
#include "wire/bytes.hpp"

namespace sluice::connect {

// What listening on an address means if this host, or its RDMA device, does not have it.
enum class Absence : std::uint8_t { error, awaited };

// A non-blocking connection, over TCP unless it is given another. Its tasks throw CallError.
// Reading and writing let go of the engine's lock, as Loop::unlocked() does.
class Socket {
 public:
  Socket(Loop& loop, Descriptor descriptor);

  static Task<Socket> connect(Loop& loop, SocketAddress remote, std::optional<IpAddress> source);
  static Result<Descriptor> listen(SocketAddress local, Absence absence);

  [[nodiscard]] IpAddress local_address() const;

  Task<> read(wire::Space space);
  // Until the peer shuts down its side.
  Task<std::string> read_to_end(std::size_t most);
  // Whether that much has arrived already. It stays to be read.
  [[nodiscard]] bool peek(wire::Space space) const;
  // Whether the peer has closed it, however much there is still to read.
  [[nodiscard]] bool hung_up() const;
  // A handshake's few bytes always fit in the socket's buffer. Never raises SIGPIPE.
  void write(wire::Bytes bytes);
  // The same, but it leaves with the next write.
  void write_first(wire::Bytes bytes);
  // As write(), but it keeps the lock, so any thread that has that may call it.
  void write_from_engine(wire::Bytes bytes);
  // For more than may fit.
  Task<> write_slowly(std::string text);

  // Whether the process is close to its limit on descriptors.
  [[nodiscard]] bool descriptors_are_short() const;

 private:
  // 0 at the end.
  Task<std::size_t> read_some(wire::Space space);
  [[nodiscard]] ssize_t receive(wire::Space space, int flags) const;
  void send_all(wire::Bytes bytes, int flags);

  Loop* loop_;
  Descriptor descriptor_;
};

}  // namespace sluice::connect
