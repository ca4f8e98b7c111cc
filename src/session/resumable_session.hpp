#pragma once

#include <array>
#include <memory>
#include <optional>

#include "session/native_session.hpp"
#include "session/outage.hpp"
#include "session/rail_set.hpp"

namespace sluice::session {

// Whether a redial can have the session.
enum class Way : std::uint8_t { clear, fencing, unknown };

// A native session that outlives its links:
//
//   connector                           acceptor
//      |  fence                            |     stop the QP, drain it, destroy it
//      |------ redial, with the secret --->|  fence, if it has not yet
//      |------ resume: its count --------->|
//      |<----- resume: its count ----------|
//      |<===== what the other lacks ======>|
//
// An end states its count only when its old queue pair is gone, so nothing can arrive twice, and no
// late write can land. The data path is in resumable_session.cpp, the rest in resumption.cpp.
class ResumableSession final : public NativeSession {
 public:
  ResumableSession(Listener& listener, const Commons& commons, const Connection& first, Role role);

  [[nodiscard]] ResumableSession* resumable() override { return this; }

  // For a redial that has proved the secret: fences the link, which may still look healthy. Ask
  // again until the way is clear. It is an error if a later redial has come meanwhile.
  // A side link needs nothing fenced.
  Result<Way> make_way(const wire::Identity& identity);
  // A new main link, or a side link. If this fails or throws, nothing has changed.
  Status take(Connection connection);
  void on_side_dial_failed(std::uint32_t number, const Error& error) noexcept {
    if (rails_) rails_->on_dial_failed(number, error);
  }
  // Null unless both ends take rails, and one has several ports.
  [[nodiscard]] RailSet* rails() const { return rails_.get(); }

  void for_each_rail(const std::function<void(Rail&)>& visit) override;
  void on_transfer(std::size_t bytes) override;
  Placement place(std::size_t bytes, std::size_t transfers) override;
  void hold(wire::Holds holds) override;
  [[nodiscard]] bool peer_knew_of_hold(wire::Backlog kind) const override;
  bool confirm() override;
  void close() override;
  void on_loss(Loss loss, const Error& error) noexcept override;

 private:
  // A message that is sent once, when there is room.
  enum class Word : std::uint8_t { none, due, sent };

  // resumable_session.cpp
  bool send_next() override;
  bool replay_next();
  bool make_room(std::size_t bytes) override;
  void release_credited();
  void request_credits();
  bool send_credit_request();
  Status on_decoded(const wire::Message& message,
                    std::optional<std::uint32_t> invalidated_key) override;
  Status on_rails_message(const wire::Message& message);
  void start_tick();
  void on_tick();

  // resumption.cpp
  void on_stopped(const Error& error, link::Blame blame) noexcept override;
  void on_ended(const Ending& ending) override;
  Status resume(Connection connection);
  void finish(const Ending& ending);
  void pause(const Error& cause);
  void note_undone_work(Instant now);
  [[nodiscard]] unsigned stuck_links() const;
  void plan_redial();
  void on_redial_timer();
  bool send_resume();
  Status on_resume(const wire::Resume& resume);
  void end_with(const Ending& ending) noexcept;
  void on_deadline();
  [[nodiscard]] Duration peer_timeout() const { return runtime_.options.peer_timeout; }

  Runtime& runtime_;
  const Role role_;
  wire::Identity identity_;  // With the generation of the latest redial.
  ReplayLog log_;
  std::unique_ptr<RailSet> rails_;

  Word credit_request_ = Word::none;
  std::uint32_t credit_request_ordinal_ = 0;
  std::uint64_t kept_at_tick_ = 0;
  std::uint64_t received_at_tick_ = 0;
  Timer tick_{[this] { on_tick(); }};

  // Credits restart with each link, so the holds are judged by the session's own count.
  wire::Holds holds_;
  std::array<std::uint64_t, wire::kBacklogKinds> held_since_{};
  std::uint32_t most_receive_credits_;

  std::uint32_t link_generation_ = 0;
  Word resume_ = Word::none;
  // An end closes a socket when it gives up a redial, and when it takes a newer link. Only while
  // neither can be the reason does that mean its death.
  bool socket_shows_death_ = true;
  Futility<std::uint64_t> stuck_message_;  // By its place in the session.
  Futility<Progress> stuck_transfer_;
  BarrenLinks barren_links_;
  std::uint64_t dones_ = 0;
  unsigned failed_redials_ = 0;
  Instant lost_at_;
  Instant redial_began_;
  std::optional<Error> cause_;  // Of the outage that is going on.
  Duration pause_limit_{};
  std::optional<Error> redial_failure_;  // The latest.
  std::optional<Ending> ending_;
  Timer redial_timer_{[this] { on_redial_timer(); }};
  Timer deadline_{[this] { on_deadline(); }};
};

}  // namespace sluice::session
