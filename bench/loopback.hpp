// A process that is its own peer, through the BMI_* API.
#pragma once

#include <sluice.h>

#include <array>
#include <string>

#include "cli/bmi.hpp"
#include "cli/failure.hpp"

namespace sluice::bench {

using cli::check_bmi;

constexpr bmi_msg_tag_t kTag = -1;

inline std::uint64_t counter(const char* name) {
  std::uint64_t value = 0;
  if (sluice_counter_value(name, &value) != 0)
    throw cli::Failure(std::string{"no counter "} + name);
  return value;
}

// One test call. Returns how many operations have succeeded.
inline int take_reports(bmi_context_id context, int idle_ms) {
  std::array<bmi_op_id_t, 2> ids;
  std::array<bmi_error_code_t, 2> errors;
  std::array<bmi_size_t, 2> sizes;
  int count = 0;
  check_bmi(BMI_testcontext(2, ids.data(), &count, errors.data(), sizes.data(), nullptr, idle_ms,
                            context),
            "BMI_testcontext");
  for (int i = 0; i < count; ++i) check_bmi(errors.at(static_cast<std::size_t>(i)), "a message");
  return count;
}

// Sends an empty unexpected message, by which a server learns this client's address.
inline void greet(BMI_addr_t server, bmi_context_id context) {
  bmi_op_id_t id = 0;
  const int done =
      BMI_post_sendunexpected(&id, server, "", 0, BMI_EXT_ALLOC, 0, nullptr, context, nullptr);
  for (int open = 1 - check_bmi(done, "BMI_post_sendunexpected"); open > 0;) {
    open -= take_reports(context, 100);
  }
}

// Both ends of one connection.
struct Ends {
  BMI_addr_t near;
  BMI_addr_t far;
};

class Loopback {
 public:
  explicit Loopback(const std::string& address)
      : address_{address}, session_{cli::Role::server, address} {}

  [[nodiscard]] bmi_context_id context() const { return context_.id(); }
  [[nodiscard]] const cli::Session& session() const { return session_; }

  // Each spelling of an address is a connection of its own.
  Ends connect() {
    Ends ends{};
    const std::string spelling = address_ + "/" + std::to_string(connections_++);
    check_bmi(BMI_addr_lookup(&ends.near, spelling.c_str(), nullptr), "BMI_addr_lookup");
    greet(ends.near, context_.id());
    ends.far = take_unexpected(100);
    return ends;
  }

  // Returns its sender.
  static BMI_addr_t take_unexpected(int idle_ms) {
    BMI_unexpected_info message{};
    for (int count = 0; count == 0;) {
      check_bmi(BMI_testunexpected(1, &count, &message, idle_ms), "BMI_testunexpected");
    }
    BMI_unexpected_free(message.addr, message.buffer);
    return message.addr;
  }

  void receive(BMI_addr_t from, const cli::Memory& into, bmi_msg_tag_t tag) const {
    bmi_op_id_t id = 0;
    bmi_size_t actual = 0;
    check_bmi(BMI_post_recv(&id, from, into.data(), static_cast<bmi_size_t>(into.size()), &actual,
                            into.type(), tag, nullptr, context_.id(), nullptr),
              "BMI_post_recv");
  }

  // One receive, one send and their reports. `./dev bench` counts the instructions under this name.
  [[gnu::noinline]] void pass_one_message(Ends ends, const cli::Memory& from,
                                          const cli::Memory& into) const {
    receive(ends.far, into, kTag);
    await(1 + send(ends.near, from, kTag), 0);
  }

  // The same for a request, with the calls that OrangeFS makes.
  [[gnu::noinline]] void pass_one_message_unexpected(Ends ends, const cli::Memory& from) const {
    const void* const piece = from.data();
    const auto size = static_cast<bmi_size_t>(from.size());
    bmi_op_id_t id = 0;
    const int done = BMI_post_sendunexpected_list(
        &id, ends.near, &piece, &size, 1, size, from.type(), kTag, nullptr, context_.id(), nullptr);
    await(1 - check_bmi(done, "BMI_post_sendunexpected_list"), 0);
    take_unexpected(0);
  }

  // Returns how many reports are to come.
  [[nodiscard]] int send(BMI_addr_t to, const cli::Memory& from, bmi_msg_tag_t tag) const {
    bmi_op_id_t id = 0;
    return 1 - check_bmi(BMI_post_send(&id, to, from.data(), static_cast<bmi_size_t>(from.size()),
                                       from.type(), tag, nullptr, context_.id(), nullptr),
                         "BMI_post_send");
  }
  void await(int open, int idle_ms) const {
    while (open > 0) open -= take_reports(context_.id(), idle_ms);
  }

 private:
  std::string address_;
  cli::Session session_;
  cli::Context context_;
  int connections_ = 0;
};

inline std::string& listen_address() {
  static std::string address;
  return address;
}

}  // namespace sluice::bench
