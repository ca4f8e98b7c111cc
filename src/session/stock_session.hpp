#pragma once

#include "session/session.hpp"

namespace sluice::session {

// With bmi_ib or bmi_rdma, or with a Sluice that has dialect=stock. It has one link, and no message
// that ends a transfer or asks the sender to wait.
class StockSession final : public Session {
 public:
  explicit StockSession(Listener& listener) : Session{listener} {}

  [[nodiscard]] const char* dialect_name() const override { return "stock"; }

  [[nodiscard]] bool grants_whole() const override { return true; }
  // A grant of nothing lets the sender finish.
  bool send_rejection(const wire::Reject& reject) override {
    return main_rail().send_grant({reject.id, 0, false, {}});
  }

  [[nodiscard]] bool can_end_early(bool granted) const override { return !granted; }
  // The receiver cannot be told. If it has granted nothing yet, its grant will reset the session.
  [[nodiscard]] Aftermath after_giving_up(bool granted) const override {
    return granted ? Aftermath::reset : Aftermath::nothing;
  }
  // The receiver offers its whole buffer, however short the message. One that is too small gets no
  // writes and no done message, which it would take for the whole message.
  [[nodiscard]] Result<bool> accepts_grant(std::size_t offered, std::size_t wanted) const override {
    return offered >= wanted;
  }
  Status on_late_grant(const wire::Grant& grant) override {
    if (grant.ranges.size() == 1 && grant.ranges[0].bytes == 0) return {};  // It is a rejection.
    return failure(Errc::reset, "the peer is waiting for a message whose send was cancelled");
  }
  // It answers a grant of nothing.
  Status on_stray_done() override { return {}; }

  // The peer can be held only by starving it of credits, which stops everything.
  [[nodiscard]] bool stops_receives(wire::Holds holds) const override { return holds.any(); }
  [[nodiscard]] bool stops_transfers(wire::Holds holds) const override { return holds.any(); }

  // A connector that is told goodbye goes on to use freed memory.
  static link::Manners manners_for(const wire::Dialect& dialect, link::Role role) {
    // The peer sits on credits for as long as it holds messages that nobody has taken, and returns
    // them only when it owes 17. Like it, we then send without one before letting it starve.
    constexpr std::uint32_t kOverdraftAt = 17;
    return {{.send_depth = dialect.send_credits,
             .receive_depth = dialect.receive_credits,
             .control_reserve = 0,
             .overdraft_at = kOverdraftAt,
             .holding = link::Holding::by_starving},
            role == link::Role::connector ? link::Parting::announced : link::Parting::silent};
  }

 private:
  [[nodiscard]] link::Manners manners(const wire::Dialect& dialect,
                                      link::Role role) const override {
    return manners_for(dialect, role);
  }
};

}  // namespace sluice::session
