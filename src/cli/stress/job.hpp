// A job is one file system call, as the messages that OrangeFS would exchange for it:
//
//   client                            server
//     | ---------- request ---------->  |   unexpected; describes the job
//     | <--------- go-ahead ----------  |   \  the flow, on the job's tag
//     | <======== data ... ==========>  |   /
//     | ---------- verdict ---------->  |   \  on the next tag; each side posts the
//     | <--------- verdict -----------  |   /  receive for it before anything else
//
// A plain request has no flow and no verdict from the client; the server's verdict is its reply.
// An empty verdict says that the sender has given the job up. Since each side always has a receive
// open for one, neither waits for ever when the other cancels or the connection is lost.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "cli/bmi.hpp"
#include "cli/stress/layout.hpp"
#include "cli/stress/pattern.hpp"
#include "cli/stress/settings.hpp"

namespace sluice::cli::stress {

// As OrangeFS's FlowBuffersPerFlow: the most messages of a flow that one side has open.
inline constexpr std::size_t kFlowWindow = 8;

struct Message {
  enum class Part : std::uint8_t { request, flow, verdict };

  Part part;
  Role sender;
  std::uint64_t index;  // in the flow
  std::size_t size;
  Pattern pattern;
};

struct Job {
  static constexpr std::size_t kHeaderBytes = 64;

  // What the request carries.
  std::uint64_t key = 0;
  Workload kind = Workload::request;
  std::uint64_t request_bytes = kHeaderBytes;
  std::uint64_t reply_bytes = 1;
  std::uint64_t flow_bytes = 0;
  std::uint64_t message_bytes = 1;
  bool faults = false;  // operations may fail, and the job with them

  // How this side handles the flow's data.
  Shape shape{};
  std::size_t window = kFlowWindow;
  std::size_t receive_slack = 0;  // by how much a receive is larger than its message

  [[nodiscard]] std::uint64_t payload_bytes() const {
    return kind == Workload::request ? request_bytes + reply_bytes : flow_bytes;
  }

  [[nodiscard]] Message request() const;
  [[nodiscard]] std::uint64_t flow_length() const;
  [[nodiscard]] Message flow(std::uint64_t index) const;
  [[nodiscard]] Message verdict(Role sender) const;

  // The header takes the place of the request's first bytes.
  void write_header(std::span<std::byte> request) const;
  // Throws Failure unless every byte is right.
  static Job from_request(std::span<const std::byte> request);

  [[nodiscard]] std::string describe(const Message& message) const;
};

// The job with this key. `request_limit` is the most that an unexpected message can hold.
Job draw_job(const Settings& settings, Workload workload, std::uint64_t key,
             std::size_t request_limit);

}  // namespace sluice::cli::stress
