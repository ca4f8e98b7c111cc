#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

#include "base/assert.hpp"
#include "base/error.hpp"
#include "base/list.hpp"
#include "base/object_pool.hpp"
#include "base/runtime.hpp"
#include "memory/buffer_list.hpp"
#include "protocol/match_table.hpp"
#include "protocol/observer.hpp"
#include "wire/message.hpp"

namespace sluice::protocol {

class Peer;
class Transfer;

// The host's object for a peer. The engine only carries it.
struct HostAddress;

using ContextId = std::uint8_t;
constexpr std::size_t kContexts = 16;

enum class Kind : std::uint8_t { send, send_unexpected, receive };

// A coarse time, so that a post need not read the clock.
using Tick = std::uint32_t;

// What a caller asks for.
struct Posting {
  memory::BufferList buffers;
  void* user_pointer;
  wire::Tag tag;
  Kind kind;
  ContextId context;
};

// From its post to its report. BMI's core reads `id` and `address`, so their offsets are fixed.
struct Operation {
  Operation(Peer& with, HostAddress* known_as, const Posting& asked, Tick now)
      : id{reinterpret_cast<std::intptr_t>(this)},
        peer{&with},
        address{known_as},
        posting{asked},
        opened{now} {}

  std::int64_t id;
  ListHook hook;               // In its peer's outbox, then among those to report.
  MatchHook<Operation> match;  // While it is a receive with no message.
  Transfer* transfer = nullptr;
  Peer* peer;
  HostAddress* address;

  Posting posting;
  std::size_t actual_bytes = 0;

  Errc outcome = Errc::none;
  bool finished = false;
  bool orphaned = false;     // Its context was closed, so nobody will ask for it.
  std::uint8_t padding = 0;  // So that one store clears these four.
  Tick opened;
  Instant posted;  // Only if it is large enough for a transfer.
};

using OperationList = List<Operation, &Operation::hook>;

// What an operation was posted as.
struct Likeness {
  Kind kind;
  wire::Tag tag;
  ContextId context;

  // The first such one, or null.
  Operation* find_in(OperationList& list) const;
};

// All open operations. Each is finished exactly once, and then waits in its context to be reported.
class Operations : Immovable {
 public:
  static constexpr std::size_t kMostOpen = std::size_t{1} << 22U;

  explicit Operations(Runtime& runtime) : runtime_{runtime} {}

  void set_observer(Observer* observer) { observer_ = observer; }
  [[nodiscard]] Observer* observer() const { return observer_; }

  [[nodiscard]] bool full() const {
    return runtime_.counters[Counter::open_operations] >= kMostOpen;
  }
  [[nodiscard]] bool has_record_ready() const { return pool_.has_free() && !full(); }
  Operation& open(Peer& peer, const Posting& posting);

  // For a receive whose success is certain, but that has memory to let go of first.
  void keep_place(Operation& operation);
  // For a send whose last message has left, so that the answer may be polled before the
  // acknowledgement. What has its peer and tag is now reported after it, as it would be over TCP.
  static void hold_answers_to(Operation& send);
  // Puts it at the end of the queue for its report, wherever it was.
  void report_now(Operation& finished);
  void succeed(Operation& operation, std::size_t bytes);
  void fail(Operation& operation, Errc code);
  // How many have finished so far: a waiter is woken when this moves.
  [[nodiscard]] std::uint64_t finishes() const { return finishes_; }

  [[nodiscard]] Operation* find(std::int64_t id) {
    return pool_.find(static_cast<std::uintptr_t>(id));
  }
  [[nodiscard]] Operation* next_finished(ContextId context) {
    for (Operation& operation : to_report_[context]) {
      if (operation.finished) [[likely]]
        return &operation;
    }
    return nullptr;
  }
  // The first check only keeps a poll on the straight path: next_finished() expects to find one.
  [[nodiscard]] bool has_finished(ContextId context) {
    if (to_report_[context].empty()) [[likely]]
      return false;
    return next_finished(context) != nullptr;
  }
  // After its report.
  void close(Operation& operation);

  // Lets an orphaned send go on from a copy of its buffers.
  void copy_buffers(Operation& send);
  [[nodiscard]] bool uses_callers_memory(const Operation& operation) const {
    return !copies_.contains(&operation);
  }

  void for_each(auto&& visit) { pool_.for_each(visit); }

  void tick() { ++tick_; }
  [[nodiscard]] Tick now() const { return tick_; }
  // OrangeFS keeps a receive open for the whole of a write. So one that waits for its message is
  // only as old as its peer's last transfer.
  [[nodiscard]] Tick age_of(const Operation& operation) const;
  // Null if none is open. It looks at them all.
  [[nodiscard]] const Operation* oldest();

 private:
  // An id is its record's address. A thread that cancels one which another has just had reported
  // must not hit the next post.
  static constexpr std::size_t kIdQuarantine = 1024;

  void finish(Operation& operation);
  static bool is_answer_to_held(const Operation& operation);
  void finish_orphan(Operation& operation);
  void release_answers(Peer& peer);
  [[gnu::noinline]] void start_clock(Operation& operation) const;
  [[gnu::noinline]] void time_transfer(const Operation& operation);

  Runtime& runtime_;
  Observer* observer_ = nullptr;
  std::array<OperationList, kContexts> to_report_;
  ObjectPool<Operation, kIdQuarantine> pool_;
  std::map<const Operation*, std::unique_ptr<std::byte[]>> copies_;
  std::uint64_t finishes_ = 0;
  Tick tick_ = 0;
};

}  // namespace sluice::protocol
