// A peer's traffic: posts going down, messages coming up. Its sessions' lives are in peer_life.cpp.

#include "protocol/peer.hpp"

#include <algorithm>
#include <utility>
#include <variant>

namespace sluice::protocol {
namespace {

template <typename... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <typename... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

}  // namespace

Operation* Peer::send(const Posting& posting) {
  timed_requests_.on_send(posting.tag, shared_.runtime);
  if (!may_send() || !outbox_.send_at_once(*session_, posting)) return &send_later(posting);
  count_sent(posting.buffers.bytes());
  return nullptr;
}

Operation& Peer::send_later(Posting posting) {
  Operation& send = shared_.operations.open(*this, posting);
  place(send);
  return send;
}

// Never complete or failed at once: OrangeFS asserts as much of one of its receives.
Operation& Peer::receive(const Posting& posting) {
  Operation& receive = shared_.operations.open(*this, posting);
  place(receive);
  return receive;
}

Operation& Peer::refuse(const Posting& posting, Errc code) {
  Operation& refused = shared_.operations.open(*this, posting);
  shared_.operations.fail(refused, code);
  return refused;
}

void Peer::place(Operation& operation) {
  if (state() == State::ending && destination_) [[unlikely]] {
    for_next_session_.push_back(operation);
    return;
  }
  const bool receives = operation.posting.kind == Kind::receive;
  if (receives && inbox_.claim(operation)) return;
  const Errc obstacle = ensure_session();
  if (obstacle != Errc::none) {
    shared_.operations.fail(operation, obstacle);
  } else if (receives) {
    inbox_.wait(operation);
  } else {
    outbox_.queue(operation);
    if (session_) session_->wake();
  }
}

bool Peer::holds_report_of(const Operation& operation) const {
  return std::ranges::any_of(held_reports,
                             [&](const Operation& held) { return &held == &operation; });
}

void Peer::cancel(Operation& operation) {
  if (operation.finished) {
    if (holds_report_of(operation)) shared_.operations.report_now(operation);
    return;
  }
  if (operation.transfer != nullptr) {
    operation.transfer->cancel();
    return;
  }
  withdraw(operation, Errc::cancelled);
}

Operation* Peer::find_unsent(const Likeness& wanted) {
  Operation* const queued = outbox_.find(wanted);
  return queued != nullptr ? queued : wanted.find_in(for_next_session_);
}

void Peer::withdraw(Operation& operation, Errc code) {
  operation.hook.unlink();
  inbox_.withdraw(operation);
  shared_.operations.fail(operation, code);
  if (session_) session_->wake();  // It may have been holding up the sends behind it.
}

bool Peer::send_next() {
  return control_queue_.empty() ? outbox_.send_next(*session_)
                                : control_queue_.front().post_control(*session_);
}

void Peer::queue_control(Transfer& transfer) {
  SLUICE_ASSERT(session_ != nullptr);
  if (!transfer.control_hook.is_linked()) control_queue_.push_back(transfer);
  session_->wake();
}

Status Peer::on_message(const wire::Message& message, const session::Carrier& carrier) {
  return std::visit(
      Overloaded{
          [&](const wire::Eager& eager) { return inbox_.on_unclaimed(eager); },
          [&](const wire::Unexpected& unexpected) { return inbox_.on_unexpected(unexpected); },
          [&](const wire::Request& request) { return inbox_.on_request(request); },
          [&](const wire::Grant& grant) { return outbox_.on_grant(grant, carrier.rail); },
          [&](const wire::Done& done) { return inbox_.on_done(done, carrier); },
          [&](const wire::Reject& reject) { return outbox_.on_reject(reject); },
          [&](const wire::Receipt& receipt) { return outbox_.on_receipt(receipt); },
          [&](const wire::Abort& abort) {
            inbox_.on_abort(abort);
            return Status{};
          },
          [](const auto& /*the session's own*/) { return Status{}; },
      },
      message);
}

void Peer::adopt(std::unique_ptr<Transfer> transfer) {
  transfers_.push_back(*transfer.release());
  retain();
  session_->on_transfer(transfers_.back().bytes());
}

void Peer::destroy(Transfer& transfer) {
  std::default_delete<Transfer>{}(&transfer);
  last_transfer_ = shared_.operations.now();
  release();
}

}  // namespace sluice::protocol
