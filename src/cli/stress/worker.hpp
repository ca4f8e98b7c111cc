#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "cli/bmi.hpp"
#include "cli/stress/board.hpp"
#include "cli/stress/conversation.hpp"
#include "cli/stress/settings.hpp"

namespace sluice::cli::stress {

// What a process is given by the supervisor.
struct Assignment {
  const Settings& settings;
  Role role;
  std::string name;  // "client 7"
  std::string address;
  std::uint64_t key;  // differs for each process, and for each that replaces it
  bool times_jobs;    // clients do, or a server that runs alone
  Board& board;
  Slot& slot;
};

// One thread's jobs, on a BMI context of its own.
class Worker {
 public:
  Worker(const Assignment& assignment, const Session& session);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  virtual ~Worker() = default;

  // Does what can be done, sleeping briefly if that is nothing. Returns false when all is done.
  // Throws Failure at a broken promise or a stall.
  bool step();

 protected:
  // A server's job holds on to its client's address.
  void begin(const Job& job, BMI_addr_t peer, bmi_msg_tag_t tag,
             std::unique_ptr<AcceptedAddress> reference = nullptr);

  [[nodiscard]] const Assignment& assignment() const { return assignment_; }
  [[nodiscard]] std::size_t open_jobs() const { return jobs_.size(); }

 private:
  struct OpenJob {
    std::unique_ptr<AcceptedAddress> reference;
    std::unique_ptr<Conversation> conversation;
  };

  // Returns false if there will be no more.
  virtual bool begin_jobs() = 0;
  virtual void on_job_end(const Conversation& /*conversation*/) {}

  void end(const Conversation& conversation);
  void cancel_as_ordered();
  void look_for_stalls();

  const Assignment& assignment_;
  Desk desk_;
  std::map<const Conversation*, OpenJob> jobs_;
  Clock::time_point next_stall_check_;
};

std::unique_ptr<Worker> make_server(const Assignment& assignment, const Session& session);
std::unique_ptr<Worker> make_client(const Assignment& assignment, const Session& session,
                                    unsigned thread);

}  // namespace sluice::cli::stress
