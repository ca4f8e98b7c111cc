// A user of BMI that holds it to its promise: each operation is reported once, success means the
// right bytes, and nothing touches a buffer after its report.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include "bmi.h"
#include "test/method/buffer.hpp"

namespace sluice::api_test {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// How long anything may take before a test gives up on it.
inline constexpr std::chrono::seconds kPatience{90};

// Calls `done` until it says yes. Throws if it never does.
void keep_trying(const char* what_for, const std::function<bool()>& done);

// Whether OrangeFS's client would try again after this error.
constexpr bool is_retryable(int error) { return error < 0 && (-error & ~0x6000007f) == 0x80; }

std::uint64_t counter(const char* name);

enum class Ticket : std::size_t {};

// Owns one context. Each thread needs a node of its own.
class Node {
 public:
  explicit Node(BMI_addr_t usual_peer = 0);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  Ticket send(const Message& message);
  Ticket send_unexpected(const Message& message);
  Ticket receive(const Message& message);
  void cancel(Ticket ticket);

  // Waits for the report, and returns its error code.
  int finish(Ticket ticket);
  // Waits for all reports, and expects success of those that finish() has not returned.
  void finish_all();
  [[nodiscard]] bool is_reported(Ticket ticket);
  [[nodiscard]] std::size_t unreported();
  [[nodiscard]] const void* address_of(Ticket ticket);

  // The next unexpected message must be this one. Its sender becomes the usual peer.
  BMI_addr_t take_unexpected(const Message& message);

  BMI_addr_t peer;
  bmi_context_id context = -1;

 private:
  struct Operation {
    Message message;
    bool receives;
    std::unique_ptr<Buffer> buffer;
    bmi_op_id_t id = 0;
    std::optional<int> error{};
    bool judged = false;
  };

  Operation& at(Ticket ticket) { return operations_.at(static_cast<std::size_t>(ticket)); }
  Operation& prepare(Message message, bool receives);
  Ticket post_send(const Message& message, decltype(BMI_post_send)& plain,
                   decltype(BMI_post_send_list)& list);
  Ticket posted(Operation& operation, int returned);
  void collect(int idle_ms);
  void conclude(Operation& operation, int error, bmi_size_t bytes);

  std::deque<Operation> operations_;
  std::size_t unreported_ = 0;
};

}  // namespace sluice::api_test
