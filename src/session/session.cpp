#include "session/session.hpp"

#include <utility>
#include <variant>

#include "session/native_session.hpp"
#include "session/resumable_session.hpp"
#include "session/stock_session.hpp"

namespace sluice::session {

Result<std::unique_ptr<Session>> Session::open(Connection connection, link::Role role,
                                               Listener& listener, const Commons& commons) {
  std::unique_ptr<Session> session;
  if (connection.dialect.resumes()) {
    session = std::make_unique<ResumableSession>(listener, commons, connection, role);
  } else if (connection.dialect.is_stock()) {
    session = std::make_unique<StockSession>(listener);
  } else {
    session = std::make_unique<NativeSession>(listener);
  }
  return session->take_link(std::move(connection), role).map([&] { return std::move(session); });
}

Status Session::take_link(Connection connection, link::Role role) {
  device_name_ = connection.link->adapter().device().name();
  const link::Manners rules = manners(connection.dialect, role);
  return main_.take_link(std::move(connection), *this, rules, role).map([&] {
    main_.set_in_service(flows());
  });
}

void Session::drop_link() {
  listener_.before_link_ends(main_);
  main_.drop_link();
  listener_.on_link_lost(main_);
}

void Session::move_to(SessionState next) {
  SLUICE_ASSERT(may_move(state_, next));
  state_ = next;
  main_.set_in_service(flows());
}

void Session::close() {
  begin_to_end();
  link()->close();
}

void Session::on_loss(Loss /*loss*/, const Error& error) noexcept {
  link()->on_error(error, link::Blame::session);
}

bool Session::on_arrival(wire::Bytes bytes) {
  if (wire::is_counted(wire::type_of(bytes))) ++counted_arrivals_;
  return deliver(bytes);
}

// False unless it is an eager message that a receive waits for.
inline bool Session::deliver(wire::Bytes bytes) {
  const auto eager = wire::as_eager(bytes);
  return eager && listener_.deliver(eager->tag, eager->payload);
}

Status Session::on_message(wire::Bytes bytes, std::optional<std::uint32_t> invalidated_key) {
  const auto message = wire::decode(bytes, link()->dialect());
  if (!message) return forward_failure(message);
  if (const auto* const pack = std::get_if<wire::Pack>(&*message)) return unpack(pack->records);
  return on_decoded(*message, invalidated_key);
}

Status Session::on_decoded(const wire::Message& message,
                           std::optional<std::uint32_t> invalidated_key) {
  if (std::holds_alternative<wire::Goodbye>(message)) {
    begin_to_end();
    link()->on_goodbye();
  } else if (!std::holds_alternative<wire::Credit>(message)) {
    return listener_.on_message(message, {main_, invalidated_key});
  }
  return {};
}

// Packs do not nest: take_record() passes only sends.
Status Session::unpack(wire::Bytes records) {
  for (std::size_t count = 0; !records.empty(); ++count) {
    if (count == wire::kPackRecords) return failure(Errc::protocol, "the peer packed too much");
    const auto record = wire::take_record(records);
    if (!record) return forward_failure(record);
    if (deliver(*record)) continue;
    if (Status handled = on_message(*record, std::nullopt); !handled) return handled;
  }
  return {};
}

}  // namespace sluice::session
