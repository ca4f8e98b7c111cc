#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "cli/bmi.hpp"
#include "cli/stress/board.hpp"
#include "cli/stress/job.hpp"
#include "cli/stress/layout.hpp"

namespace sluice::cli::stress {

class Conversation;

// Numbers operations from 1. Unlike BMI's ids these are never used twice, so a second report of
// one operation cannot pass for the first of another.
using Serial = std::uintptr_t;

// One BMI operation, from its post to its report.
struct Operation {
  [[nodiscard]] std::span<std::byte> bytes() const { return {block.data(), block.size()}; }

  Conversation* owner;
  Message message;
  Layout layout;
  Memory block;

  Serial serial = 0;
  bmi_op_id_t id = 0;
  std::vector<void*> addresses{};
  std::vector<bmi_size_t> sizes{};
  bool cancel_requested = false;

  // The report.
  bmi_error_code_t error = 0;
  bmi_size_t actual_size = 0;
};

// Posts one thread's operations and hands each back once, holding BMI to the same. Throws Failure
// at a report that matches no open operation.
class Ledger {
 public:
  Ledger(Role role, Slot& slot) : role_(role), slot_(slot) {}

  // An operation that ends within its post, well or badly, is reported like any other.
  Serial post(Operation operation, BMI_addr_t peer, bmi_msg_tag_t tag);
  void cancel(Serial serial);

  // Asks BMI for reports. Does not sleep if some are waiting to be taken.
  void poll(int max_idle_ms);
  std::optional<Operation> take_reported();

  // The operation if BMI has yet to report it, else null.
  [[nodiscard]] const Operation* find_open(Serial serial) const;

 private:
  int call_post(Operation& operation, BMI_addr_t peer, bmi_msg_tag_t tag) const;
  void close(Operation& operation, bmi_error_code_t error);

  Role role_;
  Slot& slot_;
  Context context_;
  Serial last_serial_ = 0;
  std::map<Serial, Operation> open_;
  std::deque<Operation> reported_;
};

}  // namespace sluice::cli::stress
