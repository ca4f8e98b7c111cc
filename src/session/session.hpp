#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "adapter/adapter_set.hpp"
#include "session/listener.hpp"
#include "session/replay_log.hpp"
#include "session/session_state.hpp"

namespace sluice::session {

// What is known to have gone wrong, by anyone but the session's link.
enum class Loss : std::uint8_t {
  session,  // The peer is gone, or the session must not go on.
  socket,   // The peer's kernel has closed the socket that came with the newest link.
  link,     // That link is of no more use.
  redial,   // One attempt at a new link has failed.
};

// What all sessions of an engine work with.
struct Commons {
  Runtime& runtime;
  adapter::AdapterSet& adapters;
  ReplayBudget& replay_budget;
};

// A stretch of a message on its way to the peer, and whoever waits for the adapter to finish one.
using link::BulkWrite;
using link::Ticket;

// What must follow when a sender gives up a transfer that it has announced.
enum class Aftermath : std::uint8_t { nothing, abort_message, reset };

class RailSet;
class ResumableSession;

// One life of the remote process: an ordered stream of messages, and rails for bulk data. All that
// differs between the dialects is behind the virtual functions.
class Session : Immovable, private link::LinkOwner {
 public:
  static constexpr std::size_t kLargestPacked = 2048;

  static Result<std::unique_ptr<Session>> open(Connection connection, link::Role role,
                                               Listener& listener, const Commons& commons);
  virtual ~Session() = default;

  [[nodiscard]] SessionState state() const { return state_; }
  // What is posted to an open session is sent in it, but may have to wait until it flows.
  [[nodiscard]] bool is_open() const { return state_ != SessionState::ending; }
  [[nodiscard]] bool flows() const { return state_ == SessionState::flowing; }
  // Null in a dialect that cannot.
  [[nodiscard]] virtual ResumableSession* resumable() { return nullptr; }

  // For the log, the statistics and the tests. The link is null while it is paused.
  [[nodiscard]] link::Link* link() const { return main_.link(); }
  [[nodiscard]] const std::string& device_name() const { return device_name_; }
  [[nodiscard]] virtual const char* dialect_name() const = 0;

  // The caller's messages, while it flows. `encode` writes `bytes`. False means that nothing was
  // done.
  bool send_at_once(std::size_t bytes, auto&& encode) {
    if (!can_keep(bytes)) return false;
    if (!link()->is_clear_for_inline(bytes)) return stage_and_post(bytes, encode);
    send_inline(bytes, encode);
    return true;
  }
  // The short way of the same. The provider copies the message, so it is written into the log.
  [[nodiscard]] bool is_clear_for_inline(std::size_t bytes) const {
    return link()->is_clear_for_inline(bytes) && log_has_room(bytes);
  }
  void send_inline(std::size_t bytes, auto&& encode) {
    std::array<std::byte, link::WorkRequest::kMostInlineBytes> room;
    const wire::Space message =
        log_ != nullptr ? log_->add(bytes, next_ordinal()) : wire::Space{room.data(), bytes};
    encode(message);
    link()->send_inline(message);
  }
  // Only from Listener::send_next(), which is called again when it is worth it.
  bool offer(std::size_t bytes, bool small, auto&& encode) {
    if (small && link()->gathering()) return false;
    link::WorkRequest* const request = send_counted(bytes, link::Priority::data, encode);
    if (request != nullptr && small && link()->count_small()) request->signal();
    return request != nullptr;
  }
  [[nodiscard]] bool could_pack() const { return link()->dialect().packs && link()->could_send(); }
  // There is something new for send_next().
  void wake() {
    if (link() != nullptr) link()->flush_soon();
  }

  [[nodiscard]] Rail& main_rail() { return main_; }
  virtual void for_each_rail(const std::function<void(Rail&)>& visit) { visit(main_); }
  // A rendezvous of that many bytes has begun, either way.
  virtual void on_transfer(std::size_t /*bytes*/) {}
  // For the front of `bytes` that are to be received, with so many `transfers` open.
  virtual Placement place(std::size_t bytes, std::size_t /*transfers*/) {
    return flows() ? Placement{&main_, bytes} : Placement{};
  }
  // Whether the peer takes one grant for a whole message.
  [[nodiscard]] virtual bool grants_whole() const = 0;

  // For send_next().
  virtual bool send_rejection(const wire::Reject& reject) = 0;
  bool send_abort(const wire::Abort& abort) { return send_stop(abort); }
  bool send_receipt(const wire::Receipt& receipt) { return send_stop(receipt); }

  // Whether a transfer ends with the receiver's word, since its bytes may have to be sent again.
  [[nodiscard]] bool has_receipts() const { return log_ != nullptr; }
  // Whether a transfer can end early and alone, once it has or has not been granted.
  [[nodiscard]] virtual bool can_end_early(bool granted) const = 0;
  [[nodiscard]] virtual Aftermath after_giving_up(bool granted) const = 0;
  // Of a grant of `offered` bytes when `wanted` are left: whether to write, or why it is a breach.
  [[nodiscard]] virtual Result<bool> accepts_grant(std::size_t offered,
                                                   std::size_t wanted) const = 0;
  // For a send that was announced and has ended, and for a receive that is not known.
  virtual Status on_late_grant(const wire::Grant& grant) = 0;
  virtual Status on_stray_done() = 0;

  // Holds: those that we ask of the peer, and, while it flows, those that it asks of us.
  virtual void hold(wire::Holds holds) { link()->hold(holds); }
  [[nodiscard]] virtual bool peer_knew_of_hold(wire::Backlog kind) const {
    return link()->credits().peer_knew_of_hold(kind);
  }
  [[nodiscard]] virtual bool stops_receives(wire::Holds holds) const = 0;
  [[nodiscard]] virtual bool stops_transfers(wire::Holds holds) const = 0;
  [[nodiscard]] wire::Holds peer_holds() const { return link()->credits().peer_holds(); }

  // Whether all that was sent is known to have arrived. If not, it sets about finding out.
  virtual bool confirm() { return link()->confirm(); }
  // These lead to Listener::on_ended() later, unless the session can get over the loss.
  virtual void close();
  virtual void on_loss(Loss loss, const Error& error) noexcept;

 protected:
  explicit Session(Listener& listener) : listener_{listener} {}

  [[nodiscard]] virtual link::Manners manners(const wire::Dialect& dialect,
                                              link::Role role) const = 0;
  // If this fails or throws, it has no link.
  Status take_link(Connection connection, link::Role role);
  // Its queue pair has stopped.
  void drop_link();
  void move_to(SessionState next);
  void begin_to_end() noexcept {
    state_ = SessionState::ending;
    main_.set_in_service(false);
  }
  // From now on each counted message is kept there.
  void keep_in(ReplayLog& log) { log_ = &log; }
  [[nodiscard]] std::uint64_t counted_arrivals() const { return counted_arrivals_; }

  bool send_stop(const auto& message) {
    const auto write = [&](wire::Space space) { encode(space, message); };
    return send_counted(wire::kStopBytes, link::Priority::control, write) != nullptr;
  }

  bool send_next() override { return main_.has_next() ? main_.send_next() : listener_.send_next(); }
  // For all but packs, and eager messages that a receive was waiting for.
  virtual Status on_decoded(const wire::Message& message,
                            std::optional<std::uint32_t> invalidated_key);
  void on_stopped(const Error& /*error*/, link::Blame /*blame*/) noexcept override {
    begin_to_end();
  }
  void on_ended(const Ending& ending) override { listener_.on_ended(ending); }

  Listener& listener_;

 private:
  // The log is short of room for a message. False if that must wait.
  virtual bool make_room(std::size_t /*bytes*/) { return true; }
  [[nodiscard]] bool log_has_room(std::size_t bytes) const {
    return log_ == nullptr || log_->has_room(bytes);
  }
  bool can_keep(std::size_t bytes) { return log_has_room(bytes) || make_room(bytes); }
  [[nodiscard]] std::uint32_t next_ordinal() const { return link()->credits().spent() + 1; }
  auto keeping(auto& encode) {
    return [this, &encode](wire::Space space) {
      encode(space);
      if (log_ != nullptr) log_->keep(space, next_ordinal());
    };
  }
  link::WorkRequest* send_counted(std::size_t bytes, link::Priority priority, auto& encode) {
    return can_keep(bytes) ? link()->send(bytes, priority, keeping(encode)) : nullptr;
  }
  bool stage_and_post(std::size_t bytes, auto encode) {
    if (bytes > wire::kMessageBytes || !offer(bytes, bytes <= kLargestPacked, encode)) return false;
    link()->post_sent();
    return true;
  }

  bool on_arrival(wire::Bytes bytes) final;
  Status on_message(wire::Bytes bytes, std::optional<std::uint32_t> invalidated_key) final;
  [[nodiscard]] bool has_open_operations() const final { return listener_.has_open_operations(); }
  bool deliver(wire::Bytes bytes);
  Status unpack(wire::Bytes records);

  SessionState state_ = SessionState::flowing;
  Rail main_{Rail::Kind::main};
  ReplayLog* log_ = nullptr;
  std::uint64_t counted_arrivals_ = 0;
  std::string device_name_;
};

}  // namespace sluice::session
