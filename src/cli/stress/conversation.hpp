#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/bmi.hpp"
#include "cli/stress/job.hpp"
#include "cli/stress/ledger.hpp"
#include "cli/stress/quarantine.hpp"
#include "cli/units.hpp"

namespace sluice::cli::stress {

// What the conversations of one thread share.
struct Desk {
  Role role;
  Slot& slot;
  Ledger ledger;
  Quarantine quarantine;
};

// One side of one job. Throws Failure as soon as BMI breaks its word.
class Conversation {
 public:
  // Uses `tag` and the one after it.
  Conversation(Desk& desk, const Job& job, BMI_addr_t peer, bmi_msg_tag_t tag);
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;
  ~Conversation() = default;

  void on_report(Operation operation);

  // Cancels the flow and tells the peer. Returns false if there was nothing to cancel.
  bool cancel();

  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] bool finished() const { return open_.empty(); }
  [[nodiscard]] bool given_up() const { return given_up_; }
  [[nodiscard]] Clock::time_point started() const { return started_; }
  [[nodiscard]] Clock::time_point last_progress() const { return last_progress_; }
  [[nodiscard]] std::string describe_open() const;

 private:
  struct Open {
    Serial serial;
    Message::Part part;
    bool receive;
  };

  void advance();
  [[nodiscard]] bool may_post(const Message& message) const;
  [[nodiscard]] bool verdict_due() const;
  void post(const Message& message);
  void give_up();

  [[nodiscard]] bool accept(const Operation& operation) const;
  [[nodiscard]] bool accept_received(const Operation& operation) const;
  [[nodiscard]] bool holds_later_message(const Operation& operation) const;
  void retire(Operation operation);

  [[nodiscard]] std::size_t count_open(Message::Part part) const;
  [[nodiscard]] bool sends(const Message& message) const { return message.sender == desk_.role; }
  [[nodiscard]] std::string describe(const Message& message) const;

  Desk& desk_;
  Job job_;
  BMI_addr_t peer_;
  bmi_msg_tag_t tag_;

  std::vector<Open> open_;  // oldest first
  std::uint64_t next_in_flow_ = 0;
  bool owes_verdict_;
  bool given_up_ = false;
  Clock::time_point started_ = Clock::now();
  Clock::time_point last_progress_ = started_;
};

}  // namespace sluice::cli::stress
