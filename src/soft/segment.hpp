// A process's board in shared memory, and the way in which other processes visit it.
//
// A visitor copies with process_vm_writev, and keeps the call's list of targets in a *gate* of the
// segment. To revoke access, the owner empties that list and waits until the visitor has left or
// is seen to be stopped. A stopped visitor is not inside the call, and when it resumes the kernel
// finds nothing to copy. So nobody waits for a stopped process, and no late write lands.
#pragma once

#include <linux/futex.h>

#include "soft/descriptor.hpp"
#include "soft/fabric.hpp"
#include "soft/settings.hpp"

namespace sluice::soft {

class Segment final : public Peer {
 public:
  static constexpr std::size_t kBytes = std::size_t{1} << 30;  // Sparse.
  enum class Rest : std::uint32_t { awake, napping, asleep };

  static Descriptor create_file();
  // Finds the file among another process's descriptors.
  static Descriptor open_file(pid_t owner);

  Segment(const Descriptor& file, pid_t owner);
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  ~Segment() override;

  [[nodiscard]] Board& board() const override { return header_->board; }
  [[nodiscard]] Base base() const override { return {address_of(header_)}; }
  [[nodiscard]] bool alive() const override { return (header_->life & FUTEX_TID_MASK) != 0; }
  bool enter(std::uint32_t qp_index) override;
  void aim(std::span<const iovec> remote) override;
  Copied copy(Direction direction, std::span<const iovec> local) override;
  void leave() override;
  void ring(bool urgent) override;
  // Tells the owner that its socket has a caller to dismiss.
  void note_call();

  // The rest is for the owner.
  static Offset first_free_offset();
  // The segment is alive for as long as the calling thread is.
  void live_with_this_thread();
  bool take_calls() { return header_->called.exchange(false); }
  // Announce, look for work once more, then rest.
  void announce(Rest rest) { header_->rest = rest; }
  void rest(Rest announced, Duration at_most);
  void evict_from_memory(Range range);
  bool evict_from_qp(std::uint32_t qp_index);

 private:
  static constexpr std::size_t kGates = 64;

  struct alignas(64) Gate {
    std::atomic<std::uint32_t> visits;
    std::atomic<std::uint32_t> qp_index;
    SharedRange hull;
    std::array<iovec, kMaxSge> targets;
  };
  struct Header {
    Board board;
    std::atomic<std::uint32_t> life;  // A robust futex, which the kernel clears at death.
    std::atomic<Rest> rest;
    std::atomic<bool> called;
    std::array<std::atomic<std::uint64_t>, kGates> visitors;  // Process and thread, or 0.
    std::array<Gate, kGates> gates;
  };

  bool evict(const auto& concerns);
  bool await_departure(std::size_t gate, std::uint64_t visitor, std::uint32_t visit);

  Header* header_;
  pid_t owner_;
  pid_t self_ = getpid();
  robust_list_head robust_head_{};
  robust_list robust_entry_{};

  // The visit under way.
  std::size_t gate_ = 0;
  std::size_t target_count_ = 0;
  std::size_t target_bytes_ = 0;
};

}  // namespace sluice::soft
