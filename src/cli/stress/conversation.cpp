#include "cli/stress/conversation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "cli/failure.hpp"

namespace sluice::cli::stress {
namespace {

// No fate of a peer makes this host's adapter refuse posts for good, or spoils a call's arguments.
bool may_come_of_a_fault(bmi_error_code_t error) {
  return is_bmi_error(error) && error != -BMI_ENOBUFS && error != -BMI_EINVAL &&
         error != -BMI_EFAULT;
}

}  // namespace

using Part = Message::Part;

Conversation::Conversation(Desk& desk, const Job& job, BMI_addr_t peer, bmi_msg_tag_t tag)
    : desk_(desk),
      job_(job),
      peer_(peer),
      tag_(tag),
      owes_verdict_(desk.role == Role::server || job.flow_length() > 0) {
  if (desk_.role == Role::client) {
    post(job_.verdict(Role::server));
    post(job_.request());
  } else if (job_.flow_length() > 0) {
    post(job_.verdict(Role::client));
  }
  advance();
}

void Conversation::on_report(Operation operation) {
  last_progress_ = Clock::now();
  std::erase_if(open_, [&](const Open& open) { return open.serial == operation.serial; });

  if (accept(operation)) {
    desk_.slot.bytes += operation.message.size;
  } else {
    // No verdict answers a request that was never sent.
    if (operation.message.part == Part::request) {
      for (const Open& open : open_) {
        if (open.receive) desk_.ledger.cancel(open.serial);
      }
    }
    give_up();
  }
  retire(std::move(operation));
  advance();
}

bool Conversation::cancel() {
  if (!job_.faults || given_up_ || count_open(Part::flow) == 0) return false;
  give_up();
  return true;
}

// Newest first, or a message might meet the receive that was meant for the one after it.
void Conversation::give_up() {
  given_up_ = true;
  for (const Open& open : std::views::reverse(open_)) {
    if (open.part == Part::flow) desk_.ledger.cancel(open.serial);
  }
}

void Conversation::advance() {
  while (!given_up_ && next_in_flow_ < job_.flow_length() && may_post(job_.flow(next_in_flow_))) {
    post(job_.flow(next_in_flow_++));
  }
  if (verdict_due()) {
    owes_verdict_ = false;
    Message verdict = job_.verdict(desk_.role);
    if (given_up_) verdict.size = 0;
    post(verdict);
  }
}

// A client writes nothing before it has the go-ahead.
bool Conversation::may_post(const Message& message) const {
  const auto awaited = [](const Open& open) { return open.part == Part::flow && open.receive; };
  return count_open(Part::flow) < job_.window &&
         !(sends(message) && std::ranges::any_of(open_, awaited));
}

// The server has the last word, so that a client's job ends only when both sides are content.
bool Conversation::verdict_due() const {
  if (!owes_verdict_ || count_open(Part::flow) > 0) return false;
  return given_up_ || desk_.role == Role::client || count_open(Part::verdict) == 0;
}

void Conversation::post(const Message& message) {
  const bool data = message.part == Part::flow && message.index > 0;
  const std::size_t slack = data && !sends(message) ? job_.receive_slack : 0;
  Layout layout{std::min(message.size + slack, kLargestMessage), data ? job_.shape : Shape{},
                derive_key(job_.key, message.index)};
  Memory block = desk_.quarantine.take(layout.block_size());
  Operation operation{this, message, std::move(layout), std::move(block)};

  if (sends(message)) operation.layout.fill(operation.bytes(), message.pattern);
  if (message.part == Part::request) {
    job_.write_header(operation.bytes().subspan(operation.layout.pieces().front().position));
  }
  const bmi_msg_tag_t tag = message.part == Part::verdict ? tag_ + 1 : tag_;
  open_.push_back(
      {desk_.ledger.post(std::move(operation), peer_, tag), message.part, !sends(message)});
}

// Returns false if the operation ended the job in a way that a fault can explain.
bool Conversation::accept(const Operation& operation) const {
  const Message& message = operation.message;
  if (operation.error != 0) {
    if (job_.faults && may_come_of_a_fault(operation.error)) return false;
    throw Failure(
        fmt::format("{} failed with {}", describe(message), bmi_error_name(operation.error)));
  }
  if (!sends(message)) return accept_received(operation);
  if (std::cmp_not_equal(operation.actual_size, message.size)) {
    throw Failure(fmt::format("wrong length: {} was reported as {} bytes", describe(message),
                              operation.actual_size));
  }
  return true;
}

bool Conversation::accept_received(const Operation& operation) const {
  const Message& message = operation.message;
  std::string flaw;
  if (std::cmp_not_equal(operation.actual_size, message.size)) {
    flaw =
        fmt::format("wrong length: {} brought {} bytes", describe(message), operation.actual_size);
  } else if (const auto wrong =
                 operation.layout.check(operation.bytes(), message.pattern, message.size)) {
    flaw = fmt::format("wrong data: {}: {}", describe(message), *wrong);
  } else {
    return true;
  }
  const bool peer_gave_up =
      message.part == Part::verdict ? operation.actual_size == 0 : holds_later_message(operation);
  if (job_.faults && peer_gave_up) return false;
  throw Failure(flaw);
}

// When a peer cancels its sends, one may be withdrawn although those behind it have already left.
bool Conversation::holds_later_message(const Operation& operation) const {
  const std::uint64_t first = operation.message.index + 1;
  for (auto index = first; index < std::min(first + kFlowWindow, job_.flow_length()); ++index) {
    const Message later = job_.flow(index);
    if (!sends(later) && std::cmp_equal(operation.actual_size, later.size) &&
        !operation.layout.check(operation.bytes(), later.pattern, later.size)) {
      return true;
    }
  }
  return false;
}

// Erasing a send's bytes too makes a late read of them show at the receiver.
void Conversation::retire(Operation operation) {
  const bool failed = operation.error != 0;
  operation.layout.erase(operation.bytes(), failed
                                                ? operation.layout.capacity()
                                                : static_cast<std::size_t>(operation.actual_size));
  if (const auto stray = first_non_guard(operation.bytes())) {
    throw Failure(fmt::format("stray write: {} changed byte {} of its buffer, outside the message",
                              describe(operation.message), *stray));
  }
  desk_.quarantine.admit(std::move(operation.block), failed);
}

std::size_t Conversation::count_open(Part part) const {
  return static_cast<std::size_t>(std::ranges::count(open_, part, &Open::part));
}

std::string Conversation::describe(const Message& message) const {
  return fmt::format("the {} for the {}", sends(message) ? "send" : "receive",
                     job_.describe(message));
}

std::string Conversation::describe_open() const {
  std::string text;
  for (const Open& open : open_) {
    const Operation* const operation = desk_.ledger.find_open(open.serial);
    if (operation == nullptr) continue;
    text += fmt::format("\n    {}{}", describe(operation->message),
                        operation->cancel_requested ? ", cancelled" : "");
  }
  return text;
}

}  // namespace sluice::cli::stress
