#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "link/bulk_write.hpp"
#include "link/credits.hpp"
#include "link/farewell.hpp"
#include "link/link_state.hpp"
#include "link/liveness.hpp"
#include "link/send_queue.hpp"
#include "link/trace.hpp"
#include "verbs/port.hpp"

namespace sluice::link {

using verbs::Blame;

enum class Role : std::uint8_t { connector, acceptor };

// What the peer's dialect asks of a link.
struct Manners {
  CreditRules credits;
  Parting parting;
};

// Of the port at this end.
struct PortFacts {
  static PortFacts of(const verbs::Port& port) {
    return {port.name, port.number, port.largest_message_bytes};
  }

  std::string name{};
  std::uint8_t number = 0;
  std::uint32_t largest_write_bytes = 0;  // 0 if it states no limit, as mana does.
};

struct Ending {
  Error error;   // What the operations that are still open fail with.
  bool orderly;  // One side said goodbye, or the owner closed it.
};

class LinkOwner {
 public:
  // Offers the link at most one waiting message, and returns whether it was taken.
  virtual bool send_next() = 0;
  // Sees each message first, and returns whether that was the end of it: the commonest has a short
  // way, with no cancellation point. Any other goes on to on_message().
  virtual bool on_arrival(wire::Bytes message) = 0;
  // An error ends the link, and so does an exception from any of these three.
  virtual Status on_message(wire::Bytes message, std::optional<std::uint32_t> invalidated_key) = 0;
  [[nodiscard]] virtual bool has_open_operations() const = 0;
  // Nothing more is sent. It is told of each further error too, which may put the blame elsewhere.
  virtual void on_stopped(const Error& error, Blame blame) noexcept = 0;
  // The queue pair has stopped and its last completion is in. The owner now destroys the link.
  virtual void on_ended(const Ending& ending) = 0;

 protected:
  ~LinkOwner() = default;
};

// For a handshake, which may be waiting for a silent peer while its link keeps a failed adapter's
// memory pinned. It follows one link at a time, and either may end first. The action may destroy
// both.
struct StillbirthWatch {
  std::function<void(Error)> action;
  ListHook hook{};
};

inline auto bare(wire::Type type) {
  return [type](wire::Space space) { wire::store(space, wire::header(type)); };
}

// One connection's queue pair. It decides what takes each free slot: the owner's messages and
// waiting bulk writes in turn, so that neither starves the other.
class Link final : private adapter::QueueUser {
 public:
  // Next comes queue_pair().create(), and then enlist().
  static Result<std::unique_ptr<Link>> reserve(std::shared_ptr<adapter::Adapter> adapter,
                                               Runtime& runtime);
  Status enlist(RequestPool& requests);
  Link(std::shared_ptr<adapter::Adapter> adapter, Runtime& runtime);
  ~Link();

  // While connecting.
  [[nodiscard]] adapter::QueuePair& queue_pair() { return queue_pair_; }
  void report_to(StillbirthWatch& watch);
  Status open(LinkOwner& owner, const wire::Dialect& dialect, const Manners& manners, Role role,
              const PortFacts& port);

  [[nodiscard]] bool is_open() const { return state_ == LinkState::open; }
  [[nodiscard]] const wire::Dialect& dialect() const { return dialect_; }
  [[nodiscard]] const adapter::Adapter& adapter() const { return queue_pair_.adapter(); }
  [[nodiscard]] const Credits& credits() const { return credits_; }
  [[nodiscard]] const SendWindow& window() const { return sends_->window(); }
  [[nodiscard]] const Trace& trace() const { return trace_; }
  [[nodiscard]] const StallMeter& stalls() const { return stalls_; }
  void count_wait_so_far() { stalls_.settle(runtime_); }

  // Stages a message of `bytes` that `encode` writes. Null if it has to wait: send_next() is
  // called when it is worth trying again.
  WorkRequest* send(std::size_t bytes, Priority priority, auto&& encode) {
    if (!credits_.allow(priority)) return wait_for(Stall::credits);
    return send_regardless(bytes, encode);
  }
  // For a message that is a header alone.
  bool send_bare(wire::Type type) {
    return send(sizeof(wire::Header), Priority::control, bare(type)) != nullptr;
  }
  // On an open link: whether send_inline() can post a message on the spot.
  [[nodiscard]] bool is_clear_for_inline(std::size_t bytes) const {
    return !gathering() && credits_.allow(Priority::data) && sends_->is_clear_for_inline(bytes);
  }
  void send_inline(wire::Space message);
  // False if a small message would have to wait now, so that sizing a pack would be wasted.
  [[nodiscard]] bool could_send() const {
    return !gathering() && credits_.allow(Priority::data) && window().room() > 0;
  }
  // A request that never leaves this adapter, which `describe` fills in. False if it has to wait.
  bool post_local(Ticket& ticket, auto&& describe) {
    if (!has_slot()) return false;
    WorkRequest& request = sends_->stage();
    describe(request.verbs);
    request.ticket = &ticket;
    request.signal();
    return true;
  }
  void write(BulkWrite& bulk);

  // After a few small messages with no sign of life in between, the next ones wait for the
  // completion of the last, to leave together.
  [[nodiscard]] bool gathering() const { return burst_ >= kBurst; }
  // True for the fourth small send in a row. Signal it: its completion releases the batch.
  bool count_small() { return dialect_.packs && ++burst_ == kBurst; }

  // Whether all that was staged is known to have arrived. If not, it sets about finding out.
  bool confirm();
  // Asks the peer's adapter for a sign of life, where that costs the peer no buffer.
  void probe();
  // With another link to fall back on, a short silence is enough to give this one up.
  void set_has_spare(bool has_spare);
  void hold(wire::Holds holds);
  void on_credit_request();
  // The owner has a message that must wait until the peer has taken earlier ones.
  void wait_for_peer() { wait_for(Stall::buffers); }
  void flush() noexcept override;
  // After a send() outside send_next().
  void post_sent() noexcept;
  void flush_soon() { queue_pair_.adapter().flush_soon(*this); }

  // Lets what has been staged arrive, and says goodbye where the dialect has that.
  void close();
  void on_goodbye();
  void on_error(const Error& error, Blame blame) noexcept override;

 private:
  // On iWARP the connector must speak first.
  enum class FirstWord : std::uint8_t { said, ours, theirs };
  // With a window of 1 whichever goes first takes the only slot, so who goes first alternates.
  enum class Turn : std::uint8_t { messages, bulk };
  static constexpr unsigned kBurst = 4;

  void on_sent(std::uint32_t sequence, verbs::Feature feature) noexcept override;
  void on_received(wire::Bytes message,
                   std::optional<std::uint32_t> invalidated_key) noexcept override;
  void on_quiet() noexcept override;
  void on_port_down(std::uint8_t port) noexcept override;

  // A step fails if the adapter will not post. One that throws may have left the owner half
  // changed.
  void run_or_fail(auto&& step) noexcept {
    try {
      if (const Status done = step(); !done) [[unlikely]]
        on_error(done.error(), Blame::path);
    } catch (const std::exception&) {
      on_error(current_failure().value(), Blame::session);
    }
  }
  // What the peer's adapter answers by itself. With none, a probe is a credit message.
  [[nodiscard]] verbs::Feature probe_kind() const {
    return sends_->device().uses(best_probe_) ? best_probe_ : verbs::Feature::none;
  }
  // On iWARP a send or write completes as soon as TCP has it, so only a read shows the peer alive.
  [[nodiscard]] bool only_reads_prove() const { return probe_kind() == verbs::Feature::empty_read; }

  WorkRequest* wait_for(Stall stall) {
    if (stall_ == Stall::none) stall_ = stall;
    return nullptr;
  }
  bool has_slot() {
    const Stall obstacle = sends_->obstacle();
    wait_for(obstacle);
    return obstacle == Stall::none;
  }
  WorkRequest* send_regardless(std::size_t bytes, auto&& encode) {
    if (!has_slot()) return nullptr;
    WorkRequest* request = sends_->stage_send(bytes);
    if (request == nullptr) return wait_for(Stall::buffers);
    const wire::Space message{request->message_data(), bytes};
    encode(message);
    seal(message);
    return request;
  }
  void seal(wire::Space message) {
    wire::stamp(message, credits_.spend());
    liveness_.on_message_staged();
    trace_.note("staged a message of type {}, {} bytes",
                static_cast<std::size_t>(wire::type_of(message)), message.size());
  }

  // link.cpp: what goes out.
  void keep_inline(wire::Bytes message, SendQueue::Answer answer) noexcept;
  Status post_staged();
  void stage_waiting_work();
  bool stage_message();
  bool stage_bulk();
  WorkRequest* stage_write(BulkWrite& bulk);
  WorkRequest* stage_closing(const BulkWrite::Closing& closing);
  bool stage_probe();
  void stage_farewell();

  // What comes in.
  [[gnu::noinline]] void hand_on(wire::Bytes message, std::optional<std::uint32_t> invalidated_key);
  [[gnu::cold]] void on_unwelcome(wire::Bytes message);
  [[gnu::cold]] void on_out_of_order(std::uint16_t serial);
  [[gnu::cold]] void refuse(const Error& error, Blame blame = Blame::session);
  [[gnu::cold]] void refuse(const char* breach);

  // link_life.cpp: liveness, and the way to the end.
  void move_to(LinkState next);
  [[nodiscard]] Duration beat_period() const;
  void start_beat();
  void start_first_beat();
  void on_beat();
  void finish_closing_if_done();
  void begin_to_drain(const Error& error, Blame blame) noexcept;
  [[nodiscard]] bool puts_memory_at_stake() const;
  [[nodiscard]] Duration longest_drain() const;
  void on_deadline();

  Runtime& runtime_;
  adapter::QueuePair queue_pair_;
  std::optional<SendQueue> sends_;
  LinkOwner* owner_ = nullptr;
  wire::Dialect dialect_;
  LinkState state_ = LinkState::connecting;
  std::uint8_t port_ = 0;
  Credits credits_;

  List<BulkWrite, &BulkWrite::hook> bulk_;
  std::size_t bulk_limit_ = 0;
  std::uint32_t largest_write_bytes_ = 0;
  std::size_t unsignalled_bulk_bytes_ = 0;
  Turn turn_ = Turn::messages;
  unsigned burst_ = 0;
  Stall stall_ = Stall::none;  // Found during this flush.
  StallMeter stalls_;
  Trace trace_;

  FirstWord first_word_ = FirstWord::said;
  verbs::Feature best_probe_ = verbs::Feature::empty_write;
  Liveness liveness_;
  bool has_spare_ = false;
  Farewell farewell_;
  std::optional<Error> error_;
  List<StillbirthWatch, &StillbirthWatch::hook> watches_;
  Timer beat_;
  Timer deadline_;
};

inline void Link::send_inline(wire::Space message) {
  seal(message);
  const SendQueue::Answer answer =
      sends_->post_inline(message, count_small() || !sends_->device().uses(best_probe_));
  if (!answer.accepted()) [[unlikely]]
    keep_inline(message, answer);
}

}  // namespace sluice::link
