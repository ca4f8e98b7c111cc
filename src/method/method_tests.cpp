// The test slots. A positive result has the core spin for 10,000 calls and skip the other methods
// meanwhile, so only TurnTaking asks for one.
#include <algorithm>
#include <new>

#include "host/callbacks.hpp"
#include "method/method.hpp"

namespace sluice::method {
namespace {

using protocol::Operation;

constexpr int kPollMeAgain = 1;

std::uint64_t messages_so_far(const Counters& counters) {
  return counters[Counter::messages_sent] + counters[Counter::messages_received];
}

bool usable(const Reports& reports, int idle_ms) {
  if (reports.count == nullptr) return false;
  *reports.count = 0;
  if (idle_ms < 0) [[unlikely]]
    return false;
  if (reports.error_codes == nullptr) [[unlikely]]
    return false;
  return reports.actual_sizes != nullptr;
}

void report(protocol::Operations& operations, Operation& operation, const Reports& reports) {
  const int place = (*reports.count)++;
  reports.error_codes[place] =
      operation.outcome == Errc::none ? 0 : host::to_bmi(operation.outcome);
  reports.actual_sizes[place] = static_cast<bmi_size_t>(operation.actual_bytes);
  if (reports.user_pointers != nullptr)
    reports.user_pointers[place] = operation.posting.user_pointer;
  operations.close(operation);
}

}  // namespace

int Method::test_some(std::span<const bmi_op_id_t> ids, int* indices, const Reports& reports,
                      int idle_ms, bmi_context_id context) {
  if (!usable(reports, idle_ms) || indices == nullptr || !is_open(context)) {
    return refuse("test: an output is NULL, the idle time is negative or the context is not open");
  }
  std::unique_lock lock{*instance_};
  protocol::Operations& operations = instance_->engine().operations();
  bool any_finished = false;
  for (const bmi_op_id_t id : ids) {
    if (id == 0) continue;
    const Operation* const operation = operations.find(id);
    if (operation == nullptr || operation->posting.context != context) {
      lock.unlock();
      return refuse("test: the id is not that of an open operation in this context");
    }
    any_finished = any_finished || operation->finished;
  }
  const auto finished = [&](bmi_op_id_t id) {
    Operation* const operation = operations.find(id);
    return operation != nullptr && operation->finished ? operation : nullptr;
  };
  std::uint64_t finishes = operations.finishes();
  const auto has_report = [&] {
    if (std::exchange(finishes, operations.finishes()) != operations.finishes()) {
      any_finished = std::ranges::any_of(ids, finished);
    }
    return any_finished;
  };
  instance_->shared().wait(patience(idle_ms), has_report);
  if (!has_report()) return 0;
  for (std::size_t index = 0; index < ids.size(); ++index) {
    Operation* const operation = finished(ids[index]);
    if (operation == nullptr) continue;
    indices[*reports.count] = static_cast<int>(index);
    report(operations, *operation, reports);
  }
  return 0;
}

int Method::test_context(std::span<bmi_op_id_t> ids, const Reports& reports, int idle_ms,
                         bmi_context_id context) {
  if (!usable(reports, idle_ms) || !is_open(context)) [[unlikely]] {
    return refuse(
        "testcontext: an output is NULL, the idle time is negative or the context is not open");
  }
  const auto context_id = static_cast<protocol::ContextId>(context);
  if (host::TurnTaking::may_be_share(idle_ms)) [[unlikely]]
    look_for_neighbour();
  Instance& instance = *instance_;
  const std::scoped_lock lock{instance};
  protocol::Operations& operations = instance.engine().operations();
  const Runtime& runtime = instance.engine().runtime();
  if (takes_turns_.load(std::memory_order_relaxed)) [[unlikely]]
    idle_ms = turns_.begin(runtime.timers, idle_ms);
  if (idle_ms > 0) [[unlikely]] {  // Not rare; the inlined poll needs the straight path.
    await_report(context_id, idle_ms);
  } else if (!operations.has_finished(context_id)) {
    instance.shared().progress();
  }
  request_announced_ = instance.engine().mailroom().has_unexpected();

  for (bmi_op_id_t& id : ids) {
    Operation* const operation = operations.next_finished(context_id);
    if (operation == nullptr) break;
    id = operation->id;
    report(operations, *operation, reports);
  }
  return turns_.end(runtime.timers, messages_so_far(runtime.counters)) ? kPollMeAgain : 0;
}

// With no memory for one, the peer's message waits for a later call. Failing this call instead
// would lose the messages that it has already taken.
bool Method::has_address(protocol::Peer& peer) const noexcept try {
  return peer.address() != nullptr || introduce(peer);
} catch (const std::bad_alloc&) {
  return false;
}

// Beside its caller, so that an idle test touches no further page for it.
void Method::forget_departed() {
  while (const protocol::Peer* peer = instance_->engine().peers().next_departed()) {
    Address& address = Address::from(peer->address());
    address.departed = true;
    host::forget_address(address.handle);
  }
}

int Method::test_unexpected(std::span<bmi_method_unexpected_info> infos, int* count, int idle_ms) {
  if (count != nullptr) *count = 0;
  if (count == nullptr || idle_ms < 0 || instance_ == nullptr) {
    return refuse("testunexpected: an output is NULL, or the idle time is negative");
  }
  const std::scoped_lock lock{*instance_};
  protocol::Mailroom& mailroom = instance_->engine().mailroom();
  instance_->shared().wait(patience(idle_ms), [&] { return mailroom.has_unexpected(); });
  request_announced_ = false;
  for (bmi_method_unexpected_info& info : infos) {
    protocol::Peer* const peer = mailroom.next_unexpected_sender();
    if (peer == nullptr || !has_address(*peer)) break;
    const protocol::UnexpectedMessage message = mailroom.take_unexpected();
    info = {0, &Address::from(peer->address()).shared(), message.payload.data(),
            static_cast<bmi_size_t>(message.payload.size()), message.tag};
    ++*count;
  }
  forget_departed();
  return turns_.end_unexpected() ? kPollMeAgain : 0;
}

int Method::unexpected_free(void* buffer) {
  if (instance_ != nullptr) {
    const std::scoped_lock lock{*instance_};
    if (instance_->engine().mailroom().give_back(static_cast<std::byte*>(buffer))) return 0;
  }
  return refuse("unexpected_free: the buffer is not an unexpected message, or was freed before");
}

}  // namespace sluice::method
