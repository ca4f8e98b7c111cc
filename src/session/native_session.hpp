#pragma once

#include "session/session.hpp"

namespace sluice::session {

// With another Sluice. In version 1 of the protocol it ends with its link.
class NativeSession : public Session {
 public:
  explicit NativeSession(Listener& listener) : Session{listener} {}

  [[nodiscard]] const char* dialect_name() const override { return "native"; }

  [[nodiscard]] bool grants_whole() const override { return false; }
  bool send_rejection(const wire::Reject& reject) override { return send_stop(reject); }

  [[nodiscard]] bool can_end_early(bool /*granted*/) const override { return true; }
  [[nodiscard]] Aftermath after_giving_up(bool /*granted*/) const override {
    return Aftermath::abort_message;
  }
  [[nodiscard]] Result<bool> accepts_grant(std::size_t offered, std::size_t wanted) const override {
    if (offered > 0 && offered <= wanted) return true;
    return failure(Errc::protocol, "the peer granted {} bytes, with {} left to send", offered,
                   wanted);
  }
  // It crossed with the abort.
  Status on_late_grant(const wire::Grant& /*grant*/) override { return {}; }
  Status on_stray_done() override {
    return failure(Errc::protocol, "the peer finished an unknown transfer");
  }

  [[nodiscard]] bool stops_receives(wire::Holds holds) const override {
    return holds.has(wire::Backlog::announcements);
  }
  [[nodiscard]] bool stops_transfers(wire::Holds /*holds*/) const override { return false; }

  static link::Manners manners_for(const wire::Dialect& dialect, link::Role /*role*/) {
    return {{.send_depth = dialect.send_credits,
             .receive_depth = dialect.receive_credits,
             .control_reserve = 2,
             .overdraft_at = UINT32_MAX,
             .holding = link::Holding::by_signal,
             .serial_mask = dialect.resumes() ? std::uint16_t{UINT16_MAX} : std::uint16_t{0}},
            link::Parting::mutual};
  }

 private:
  [[nodiscard]] link::Manners manners(const wire::Dialect& dialect,
                                      link::Role role) const override {
    return manners_for(dialect, role);
  }
};

}  // namespace sluice::session
