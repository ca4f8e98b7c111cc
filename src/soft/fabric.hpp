// All that differs between real processes and a simulation. The verbs rules see only this.
#pragma once

#include <sys/uio.h>

#include <chrono>
#include <memory>
#include <span>

#include "soft/board.hpp"

namespace sluice::soft {

using Duration = std::chrono::nanoseconds;
using Time = Duration;  // Since any fixed moment.
inline constexpr Time kNever = Time::max();

enum class Direction : std::uint8_t { to_peer, from_peer };
enum class Copied : std::uint8_t { all, interrupted, bad_memory, peer_gone };

// Another host, as a sender sees it. A visit is enter, then aim and copy, then leave.
class Peer {
 public:
  virtual ~Peer() = default;

  [[nodiscard]] virtual Board& board() const = 0;
  [[nodiscard]] virtual Base base() const = 0;
  [[nodiscard]] virtual bool alive() const = 0;

  // False if the peer has no room for a visitor just now.
  virtual bool enter(std::uint32_t qp_index) = 0;
  // Announces the peer's memory that the copy will touch. Check the keys after this.
  virtual void aim(std::span<const iovec> remote) = 0;
  virtual Copied copy(Direction direction, std::span<const iovec> local) = 0;
  virtual void leave() = 0;
  // Has the peer look at its board: soon, or at once.
  virtual void ring(bool urgent) = 0;
};

// The world, as one host sees it.
class Fabric {
 public:
  virtual ~Fabric() = default;

  [[nodiscard]] virtual Board& board() const = 0;
  [[nodiscard]] virtual Base base() const = 0;
  // Zeroed memory that peers can see.
  virtual Offset allocate(std::size_t bytes) = 0;
  virtual void release(Offset offset, std::size_t bytes) = 0;

  // Called, without the host's lock, before a context opens and after it closes.
  virtual void attach() = 0;
  virtual void detach() = 0;
  [[nodiscard]] virtual std::uint32_t first_qp_num() const = 0;
  // The id of the port with that address, where ids tell hosts apart.
  virtual std::uint16_t locate(const Address& address) = 0;
  virtual std::shared_ptr<Peer> find(const Path& path) = 0;

  [[nodiscard]] virtual Time now() const = 0;
  // When a packet that leaves now arrives. Time::zero() stands for "at once".
  [[nodiscard]] virtual Time arrival_time() const = 0;
  // Whether one packet of a message that long, or its answer, gets through.
  virtual bool carries(const Path& path, std::uint64_t message_bytes) = 0;
  // Says that the host has work to do: soon, or at once.
  virtual void ring(bool urgent) = 0;
  // Whether calls do the host's work and may wait for it. In a simulation only steps do.
  [[nodiscard]] virtual bool runs_by_itself() const = 0;

  // Faults the pages in, as pinning does. False if they are missing or lack the right.
  virtual bool pin(Range pages, bool writable) = 0;
  // Tells every host in this address space. The caller holds no lock.
  virtual void note_unmapped(Range range) = 0;
  // After a revocation: on return no visitor can still copy there, or through that QP. The second
  // gives false if a stopped visitor may yet touch the QP's part of the board.
  virtual void evict_from_memory(Range range) = 0;
  virtual bool evict_from_qp(std::uint32_t qp_index) = 0;
};

// A piece of board memory, owned by the host.
class Block {
 public:
  Block(Fabric& fabric, std::size_t bytes)
      : fabric_(fabric), bytes_(bytes), offset_(fabric.allocate(bytes)) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() {
    if (reusable_) fabric_.release(offset_, bytes_);
  }

  [[nodiscard]] Offset offset() const { return offset_; }
  [[nodiscard]] void* data() const { return fabric_.base().at<void>(offset_); }
  void never_reuse() { reusable_ = false; }

 private:
  Fabric& fabric_;
  std::size_t bytes_;
  Offset offset_;
  bool reusable_ = true;
};

}  // namespace sluice::soft
