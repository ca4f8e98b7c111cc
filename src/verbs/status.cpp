#include "verbs/status.hpp"

namespace sluice::verbs {

Blame blame_for(ibv_wc_status status, Make make) noexcept {
  switch (status) {
    case IBV_WC_WR_FLUSH_ERR:
    case IBV_WC_RETRY_EXC_ERR:
    case IBV_WC_RNR_RETRY_EXC_ERR:
    case IBV_WC_RESP_TIMEOUT_ERR:
    case IBV_WC_LOC_QP_OP_ERR:  // As Soft-RoCE says that its link is down.
    case IBV_WC_REM_OP_ERR:     // The peer's adapter had trouble of its own.
    case IBV_WC_FATAL_ERR:
    case IBV_WC_GENERAL_ERR:
      return Blame::path;
    // After packets were lost Soft-RoCE can call a sound request invalid, at either end.
    case IBV_WC_REM_INV_REQ_ERR:
      return make == Make::soft_roce ? Blame::path : Blame::session;
    default:
      return Blame::session;
  }
}

Error explain(ibv_wc_status status) noexcept {
  const auto with = [&](Errc code, std::string_view cause, std::string_view causes = {}) {
    return make_error(code, "{} (verbs status {}): {}{}", ibv_wc_status_str(status),
                      static_cast<int>(status), cause, causes);
  };
  switch (status) {
    case IBV_WC_RETRY_EXC_ERR:
      return with(Errc::unreachable, "the peer's adapter did not answer; ", kCausesOfSilence);
    case IBV_WC_WR_FLUSH_ERR:
      return with(Errc::reset, "the queue pair went into its error state");
    case IBV_WC_REM_ACCESS_ERR:
      return with(Errc::reset, "the peer has withdrawn the memory that it granted");
    case IBV_WC_LOC_LEN_ERR:
      return with(Errc::protocol, "the peer sent more than a receive buffer holds");
    case IBV_WC_LOC_PROT_ERR:
      return with(Errc::io, "a buffer was freed or unmapped before its operation was reported");
    case IBV_WC_LOC_QP_OP_ERR:
      return with(Errc::network_down, "the adapter could not send; is its link down?");
    default:
      return with(Errc::io, "the adapter gave up on a work request");
  }
}

}  // namespace sluice::verbs
