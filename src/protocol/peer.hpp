#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "protocol/inbox.hpp"
#include "protocol/outbox.hpp"

namespace sluice::protocol {

struct Traffic {
  void operator+=(const Traffic& more) {
    bytes_sent += more.bytes_sent;
    bytes_received += more.bytes_received;
    requests += more.requests;
  }

  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
  std::uint64_t requests = 0;  // Unexpected messages from it.
};

// The other end of one BMI address. It outlives its sessions: when one ends, what was open on it
// fails, and the next post to a peer that was looked up dials again.
//
//   apart ---> dialling ---> connected ---> ending ---> apart
//                  '--------------------------------------^
class Peer final : Immovable, private session::Listener {
 public:
  enum class State : std::uint8_t { apart, dialling, connected, ending };

  // A peer with no destination has connected to us, and is gone for good when its session is.
  Peer(EngineContext& shared, PeerKeeper& keeper, std::optional<HostPort> destination,
       std::vector<HostPort> aliases);
  ~Peer();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::optional<HostPort>& destination() const { return destination_; }
  // Its destination, the others that its address lists, and those that its last session proved.
  [[nodiscard]] std::vector<HostPort> addresses() const;
  [[nodiscard]] const std::optional<IpEndpoint>& remote() const { return remote_; }
  // That the handshake of its newest main link has proved.
  [[nodiscard]] const std::optional<Fingerprint>& key() const { return key_; }
  [[nodiscard]] State state() const {
    if (session_) return session_->is_open() ? State::connected : State::ending;
    return session_id_ ? State::dialling : State::apart;
  }
  // Null unless it is connected or ending.
  [[nodiscard]] session::Session* session() const { return session_.get(); }
  [[nodiscard]] session::ResumableSession* resumable_session() const {
    return session_ ? session_->resumable() : nullptr;
  }
  // Null unless its session may use several.
  [[nodiscard]] session::RailSet* rails() const;
  [[nodiscard]] const Traffic& traffic() const { return traffic_; }
  [[nodiscard]] Tick last_transfer() const { return last_transfer_; }
  [[nodiscard]] HostAddress* address() const { return address_; }
  void set_address(HostAddress* address) { address_ = address; }

  // Moves on as soon as a session begins to end: what is posted then belongs to the next.
  [[nodiscard]] std::uint64_t epoch() const {
    return ended_sessions_ + (state() == State::ending ? 1 : 0);
  }

  // Null if it is a send that has succeeded already. If this throws, nothing has changed.
  Operation* post(const Posting& posting) {
    return posting.kind == Kind::receive ? &receive(posting) : send(posting);
  }
  // The short ways of post(), each with the question whether it is open. A receive that only has to
  // wait makes no system call.
  [[nodiscard]] bool receives_wait() const {
    return state() == State::connected && !inbox_.has_unclaimed();
  }
  void wait(Operation& receive) { inbox_.wait(receive); }
  [[nodiscard]] bool is_clear_for_inline(const Posting& posting) const {
    return may_send() && outbox_.is_clear_for_inline(*session_, posting);
  }
  void send_inline(const Posting& posting);
  // Opens an operation that has failed already.
  Operation& refuse(const Posting& posting, Errc code);
  void cancel(Operation& operation);
  // A send that has not been handed to a session yet, or null.
  Operation* find_unsent(const Likeness& wanted);
  // Fails such a send, or a receive that no message has met.
  void withdraw(Operation& operation, Errc code);
  [[nodiscard]] bool has_payload_for(wire::Tag tag) { return inbox_.has_payload_for(tag); }
  [[nodiscard]] bool has_unsent() const { return !outbox_.empty() || !for_next_session_.empty(); }

  // A session's first link, or a later one. If this fails or throws, nothing has changed.
  Status take(SessionId id, Connection connection);
  // The dial has failed, or something beside the session has shown that it is in trouble.
  void on_lost(Loss loss, const Error& error);
  void reset(const char* why);
  void close();
  // Fails what was posted while the session was ending, instead of dialling again for it.
  void stay_closed(Errc code);

  // Operations, transfers and unexpected messages keep their peer.
  void retain() { ++uses_; }
  void release() {
    if (--uses_ == 0 && !session_id_) [[unlikely]]
      keeper_.on_idle(*this);
  }
  [[nodiscard]] std::size_t uses() const { return uses_; }
  [[nodiscard]] bool idle() const { return uses_ == 0 && !session_id_; }
  // Messages that a departed peer left behind can be claimed for a while.
  [[nodiscard]] bool lingering() const { return linger_timer_.running() && inbox_.has_unclaimed(); }

  // For its inbox, its outbox and their transfers.
  [[nodiscard]] EngineContext& shared() const { return shared_; }
  Backlog& backlog() { return backlog_; }
  void adopt(std::unique_ptr<Transfer> transfer);
  void destroy(Transfer& transfer);
  void queue_control(Transfer& transfer);
  void count_sent(std::size_t bytes);
  void count_received(std::size_t bytes);
  void time_request(wire::Tag tag) {
    if (const std::uint32_t weight = shared_.request_sampler.next_weight(); weight > 0) {
      timed_requests_.on_request(tag, weight, shared_.runtime.timers.now());
    }
  }
  void count_request(std::size_t bytes) {
    ++traffic_.requests;
    count_received(bytes);
  }

  // For Operations: sends that await only their acknowledgement, and what must follow them.
  OperationList held_reports;
  [[nodiscard]] bool holds_report_of(const Operation& operation) const;

  // For its keeper.
  ListHook keeper_hook;
  ListHook review_hook;
  bool unwanted = false;

 private:
  bool send_next() override;
  bool deliver(wire::Tag tag, wire::Bytes payload) override { return inbox_.deliver(tag, payload); }
  Status on_message(const wire::Message& message, const session::Carrier& carrier) override;
  [[nodiscard]] bool has_open_operations() const override {
    return inbox_.has_waiting() || !outbox_.empty() || !transfers_.empty();
  }
  [[nodiscard]] std::optional<session::Progress> progress_of(wire::TransferId id) override {
    return inbox_.progress_of(id);
  }
  void before_link_ends(const Rail& rail) override;
  void on_link_lost(const Rail& rail) override;
  void on_paused(const Error& cause) override;
  void redial(const session::Redial& request) override;
  void on_resumed() override;
  void on_side_ready(const Rail& rail, const std::string& theirs, bool returns) override;
  void on_side_failed(const session::PortPair& ports, const Error& cause) override;
  void let_go_of_side(std::uint32_t number) noexcept override;
  void on_ended(const session::Ending& ending) override;

  // A receipt goes first, so that the peer reports its send ahead of our answer.
  [[nodiscard]] bool may_send() const {
    return session_ && session_->flows() && control_queue_.empty();
  }
  Operation* send(const Posting& posting);
  Operation& receive(const Posting& posting);
  Operation& send_later(Posting posting);
  void place(Operation& operation);
  Errc ensure_session();
  Status attach(SessionId id, Connection connection);
  void put_to_work(const Rail& rail);
  void remember_addresses();
  void end_session(Errc code);
  void log_ending(const session::Ending& ending);
  [[nodiscard]] bool is_everyday(const Error& error) const;
  void on_holds_changed();
  void on_stuck_check();

  EngineContext& shared_;
  std::optional<SessionId> session_id_;
  std::unique_ptr<session::Session> session_;
  std::uint64_t ended_sessions_ = 0;
  std::size_t uses_ = 0;
  HostAddress* address_ = nullptr;
  Traffic traffic_;
  List<Transfer, &Transfer::control_hook> control_queue_;
  Outbox outbox_;
  Inbox inbox_;
  Backlog backlog_;
  List<Transfer, &Transfer::peer_hook> transfers_;  // Owned.
  // Posted while the session was ending, perhaps as the retry of what that has failed.
  OperationList for_next_session_;

  PeerKeeper& keeper_;
  std::optional<HostPort> destination_;
  std::vector<HostPort> aliases_;
  std::vector<HostPort> proved_addresses_;
  std::optional<IpEndpoint> remote_;
  std::optional<Fingerprint> key_;
  std::string name_;  // Kept, so that a failure can be logged with no memory to spare.
  LogLevel outage_level_ = LogLevel::info;  // Its end is logged as its beginning was.
  unsigned stuck_checks_ = 0;
  Tick last_transfer_ = 0;  // When it ended.
  Timer stuck_timer_;
  Timer linger_timer_;
  TimedRequests timed_requests_;
};

inline void Peer::count_sent(std::size_t bytes) {
  traffic_.bytes_sent += bytes;
  ++shared_.runtime.counters[Counter::messages_sent];
  shared_.runtime.counters[Counter::bytes_sent] += bytes;
}

inline void Peer::count_received(std::size_t bytes) {
  traffic_.bytes_received += bytes;
  ++shared_.runtime.counters[Counter::messages_received];
  shared_.runtime.counters[Counter::bytes_received] += bytes;
}

inline void Peer::send_inline(const Posting& posting) {
  Outbox::send_inline(*session_, posting);
  count_sent(posting.buffers.bytes());
  timed_requests_.on_send(posting.tag, shared_.runtime);
}

// An operation's short ways, which need to know a peer.
inline Operation& Operations::open(Peer& peer, const Posting& posting) {
  Operation& operation = pool_.create(peer, peer.address(), posting, tick_);
  peer.retain();
  ++runtime_.counters[Counter::open_operations];
  if (posting.buffers.bytes() > wire::kEagerBytes) [[unlikely]]
    start_clock(operation);
  return operation;
}

[[gnu::always_inline]] inline void Operations::succeed(Operation& operation, std::size_t bytes) {
  SLUICE_ASSERT(bytes <= operation.posting.buffers.bytes());
  operation.actual_bytes = bytes;
  if (operation.posting.kind == Kind::receive) [[likely]] {
    operation.peer->count_received(bytes);
  } else {
    operation.peer->count_sent(bytes);
  }
  finish(operation);
}

inline void Operations::finish(Operation& operation) {
  SLUICE_ASSERT(!operation.finished && !operation.match.is_linked());
  operation.finished = true;
  if (operation.orphaned) [[unlikely]] {
    finish_orphan(operation);
    return;
  }
  if (operation.hook.is_linked()) [[unlikely]] {
    release_answers(*operation.peer);
  } else {
    keep_place(operation);
  }
  ++finishes_;
}

inline void Operations::keep_place(Operation& operation) {
  if (!operation.peer->held_reports.empty() && is_answer_to_held(operation)) [[unlikely]] {
    operation.peer->held_reports.push_back(operation);
  } else {
    to_report_[operation.posting.context].push_back(operation);
  }
}

inline void Operations::close(Operation& operation) {
  SLUICE_ASSERT(operation.finished && operation.transfer == nullptr);
  Peer& peer = *operation.peer;
  if (operation.actual_bytes > wire::kEagerBytes) [[unlikely]]
    time_transfer(operation);
  pool_.destroy(operation);
  --runtime_.counters[Counter::open_operations];
  peer.release();
}

}  // namespace sluice::protocol
