#include "cli/stress/ledger.hpp"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <utility>

#include "cli/failure.hpp"

namespace sluice::cli::stress {

Serial Ledger::post(Operation operation, BMI_addr_t peer, bmi_msg_tag_t tag) {
  const Serial serial = ++last_serial_;
  Operation& open = open_.emplace(serial, std::move(operation)).first->second;
  open.serial = serial;
  for (const Layout::Piece& piece : open.layout.pieces()) {
    open.addresses.push_back(open.block.data() + piece.position);
    open.sizes.push_back(static_cast<bmi_size_t>(piece.size));
  }

  ++slot_.posted;
  const int result = call_post(open, peer, tag);
  if (result != 0) close(open, result == 1 ? 0 : result);
  return serial;
}

// Uses the plain call for one piece and the list call for more, so that both are tried.
int Ledger::call_post(Operation& operation, BMI_addr_t peer, bmi_msg_tag_t tag) const {
  bmi_op_id_t* const id = &operation.id;
  void* const* const addresses = operation.addresses.data();
  const bmi_size_t* const sizes = operation.sizes.data();
  const auto count = static_cast<int>(operation.sizes.size());
  const auto total = static_cast<bmi_size_t>(operation.layout.capacity());
  const bmi_buffer_type type = operation.block.type();
  void* const user = std::bit_cast<void*>(operation.serial);
  const bmi_context_id context = context_.id();

  if (operation.message.sender != role_) {
    bmi_size_t* const actual = &operation.actual_size;
    return count == 1 ? BMI_post_recv(id, peer, addresses[0], total, actual, type, tag, user,
                                      context, nullptr)
                      : BMI_post_recv_list(id, peer, addresses, sizes, count, total, actual, type,
                                           tag, user, context, nullptr);
  }
  operation.actual_size = total;
  const bool unexpected = operation.message.part == Message::Part::request;
  if (count == 1) {
    const auto send = unexpected ? BMI_post_sendunexpected : BMI_post_send;
    return send(id, peer, addresses[0], total, type, tag, user, context, nullptr);
  }
  const auto send = unexpected ? BMI_post_sendunexpected_list : BMI_post_send_list;
  return send(id, peer, addresses, sizes, count, total, type, tag, user, context, nullptr);
}

void Ledger::cancel(Serial serial) {
  const auto found = open_.find(serial);
  if (found == open_.end() || std::exchange(found->second.cancel_requested, true)) return;
  check_bmi(BMI_cancel(found->second.id, context_.id()), "BMI_cancel");
}

void Ledger::poll(int max_idle_ms) {
  constexpr int kBatch = 32;
  std::array<bmi_op_id_t, kBatch> ids{};
  std::array<bmi_error_code_t, kBatch> errors{};
  std::array<bmi_size_t, kBatch> sizes{};
  std::array<void*, kBatch> users{};
  int count = 0;
  check_bmi(BMI_testcontext(kBatch, ids.data(), &count, errors.data(), sizes.data(), users.data(),
                            reported_.empty() ? max_idle_ms : 0, context_.id()),
            "BMI_testcontext");

  for (std::size_t i = 0; std::cmp_less(i, count); ++i) {
    const auto serial = std::bit_cast<Serial>(users.at(i));
    const auto found = open_.find(serial);
    if (found == open_.end() || found->second.id != ids.at(i)) {
      throw Failure(
          fmt::format("false report: operation {} (id {:#x}) is not open; it was "
                      "reported before, or never posted",
                      serial, ids.at(i)));
    }
    found->second.actual_size = sizes.at(i);
    close(found->second, errors.at(i));
  }
}

void Ledger::close(Operation& operation, bmi_error_code_t error) {
  operation.error = error;
  if (error == 0) {
    ++slot_.succeeded;
  } else {
    ++(error == -BMI_ECANCEL ? slot_.cancelled : slot_.failed);
  }
  reported_.push_back(std::move(open_.extract(operation.serial).mapped()));
}

std::optional<Operation> Ledger::take_reported() {
  if (reported_.empty()) return std::nullopt;
  std::optional<Operation> operation{std::move(reported_.front())};
  reported_.pop_front();
  return operation;
}

const Operation* Ledger::find_open(Serial serial) const {
  const auto found = open_.find(serial);
  return found != open_.end() ? &found->second : nullptr;
}

}  // namespace sluice::cli::stress
