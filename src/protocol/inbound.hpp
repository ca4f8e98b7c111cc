#pragma once

#include <list>
#include <memory>
#include <optional>

#include "memory/target.hpp"
#include "protocol/read_ahead.hpp"
#include "protocol/transfer.hpp"

namespace sluice::protocol {

// The receiving end of a rendezvous. It exposes the message's bytes grant by grant, each from just
// before the sender hears of it until its done message.
class Inbound final : public Transfer {
 public:
  Inbound(Peer& peer, Share& share, TransferTable& table, const wire::Request& request,
          Operation& receive);
  // It keeps the message there until take_receive(), and has no say in the outcome before that.
  Inbound(Peer& peer, Share& share, TransferTable& table, const wire::Request& request,
          std::unique_ptr<ReadAhead> ahead);
  ~Inbound() override;

  void take_receive(Operation& receive);
  [[nodiscard]] const Operation& receive() const { return operation(); }

  [[nodiscard]] std::size_t received_bytes() const { return received_bytes_; }
  Status on_done(const session::Carrier& carrier);
  void on_abort(wire::StopReason reason);

  bool post_control(session::Session& session) override;
  [[nodiscard]] bool is_tied_to_buffers() const override { return true; }
  void before_link_ends(const Rail& rail) override;
  Job* plan() override;
  void finish() override;

 private:
  struct Grant final : Rail::Offer {
    enum class State : std::uint8_t { unsent, open, filled, withdrawn };
    enum class Window : std::uint8_t {
      none,  // Or none that needs anything but destroying.
      to_bind,
      bound,
      // The rest await the adapter.
      binding,
      doubtful,  // The same, and the peer may have invalidated it.
      to_close,
      closing,
    };

    Grant(Inbound& owner, Rail& on, memory::Target exposed, std::size_t at,
          Share::Lease share_lease);
    bool post() override;
    void on_retired() override;

    [[nodiscard]] bool is_over() const {
      return state == State::filled || state == State::withdrawn;
    }
    [[nodiscard]] bool awaits_adapter() const { return window >= Window::binding; }
    // When it is over and awaits nothing, it can be destroyed without the lock.
    void close(State how);
    void close_window_if_due();
    // It may or may not be closed, so it is destroyed.
    void distrust_window();
    void note_window_closed();

    Inbound& transfer;
    Rail* rail;  // Null once that link is lost.
    memory::Target target;
    std::size_t offset;
    Share::Lease lease;
    Rail::Booking booking;
    State state = State::unsent;
    Window window;
  };

  // Revokes the grants that are over, brings their bytes home, and exposes the next stretch.
  struct TargetJob final : Job {
    explicit TargetJob(memory::Heap& from) : heap{from} {}
    void run() noexcept override;

    memory::Heap& heap;
    std::list<Grant> closed;
    std::optional<memory::Target> unwanted;
    bool releases = false;
    std::optional<Stretch> stretch;
    memory::TargetRules rules{};
    Instant planned;
    std::optional<Result<memory::Target>> exposed;
  };

  void try_to_cancel() override;
  void let_go_of(const Rail& rail) override;
  void take_stock() override { conclude_if_settled(); }
  [[nodiscard]] bool depends_on(const Rail& rail) const override;
  void on_concluded() override;

  [[nodiscard]] bool has_open_grant() const;
  [[nodiscard]] bool is_whole() const {
    return received_bytes_ == bytes_ && rejection_ != Errc::message_too_large;
  }
  [[nodiscard]] bool holds_memory() const { return !grants_.empty() || unwanted_; }
  [[nodiscard]] bool is_delivery_due() const { return ahead_ && succeeded() && !holds_memory(); }
  void plan_stretch(TargetJob& job);
  void take_up(Result<memory::Target>& exposed, std::size_t offset);
  bool leave_for_receive();
  void add_grant(memory::Target target, std::size_t offset);
  bool post_verdict(session::Session& session);
  void reject(Errc code);
  void withdraw_if(auto&& unwanted);
  void conclude_if_settled();

  TransferTable& table_;
  std::unique_ptr<ReadAhead> ahead_;
  std::list<Grant> grants_;
  Gaps gaps_;
  Rail::Booking booking_;  // For the stretch that its job is exposing.
  std::size_t received_bytes_ = 0;
  std::optional<Errc> rejection_;
  std::optional<memory::Target> unwanted_;  // Exposed by a job that events have overtaken.
  std::optional<TargetJob> job_;
};

}  // namespace sluice::protocol
