#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "cli/bmi.hpp"
#include "cli/units.hpp"

namespace sluice::cli::perf {

// A peer that says nothing for this long is given up.
inline constexpr Duration kPatience = std::chrono::seconds{60};

// Memory for one message, in one piece or with gaps between many.
struct Buffer {
  Buffer(const Session& session, bmi_buffer_type type, std::size_t size, std::size_t pieces = 1);

  Memory memory;
  bmi_size_t size;
  std::vector<void*> addresses;
  std::vector<bmi_size_t> sizes;
};

// Operations with one peer. This is the measured loop, so it is inline and does as
// little as it can. If an operation fails or the peer falls silent, it ends the process.
class Channel {
 public:
  Channel(const Context& context, BMI_addr_t peer, int idle_ms)
      : context_(context.id()), peer_(peer), idle_ms_(idle_ms) {}

  void send(const Buffer& buffer) { post_send(BMI_post_send, buffer, kDataTag); }
  void send_unexpected(const Buffer& buffer) {
    post_send(BMI_post_sendunexpected, buffer, kNoteTag);
  }

  // The message must fill the buffer.
  void receive(Buffer& buffer) { post_receive(buffer, kDataTag); }

  // Notes go around a trial's messages, on a tag of their own. These two wait for the outcome.
  void send_note(const Buffer& note);
  void receive_note(Buffer& note);

  [[gnu::always_inline]] void poll() {
    int count = 0;
    const int result = BMI_testcontext(kBatch, ids_.data(), &count, errors_.data(), sizes_.data(),
                                       users_.data(), idle_ms_, context_);
    if (result < 0) fail("BMI_testcontext", result);
    if (count == 0) {
      if (++idle_polls_ % kPollsPerPause == 0) pause();
      return;
    }
    idle_polls_ = 0;
    for (std::size_t i = 0; i < static_cast<std::size_t>(count); ++i) {
      auto* const buffer = static_cast<Buffer*>(users_[i]);
      if (errors_[i] != 0) fail(buffer != nullptr ? "a receive" : "a send", errors_[i]);
      if (buffer != nullptr) {
        on_received(*buffer, sizes_[i]);
      } else {
        --open_sends_;
      }
    }
  }

  void finish_sends() {
    while (open_sends_ > 0) poll();
  }

  // Waits for a receive to complete, and returns its buffer.
  [[gnu::always_inline]] Buffer& next_received() {
    while (received_.empty()) poll();
    Buffer* const buffer = received_.back();
    received_.pop_back();
    return *buffer;
  }

  [[nodiscard]] std::uint64_t open_sends() const { return open_sends_; }

 private:
  static constexpr bmi_msg_tag_t kDataTag = 1;
  static constexpr bmi_msg_tag_t kNoteTag = 2;
  static constexpr int kBatch = 64;
  static constexpr std::uint64_t kPollsPerPause = 1024;

  void post_send(decltype(&BMI_post_send) post, const Buffer& buffer, bmi_msg_tag_t tag) {
    bmi_op_id_t id = 0;
    const int result = post(&id, peer_, buffer.addresses[0], buffer.size, buffer.memory.type(), tag,
                            nullptr, context_, nullptr);
    if (result < 0) fail("a send", result);
    if (result == 0) ++open_sends_;
  }

  void post_receive(Buffer& buffer, bmi_msg_tag_t tag) {
    bmi_op_id_t id = 0;
    bmi_size_t size = 0;
    const int result =
        buffer.sizes.size() == 1
            ? BMI_post_recv(&id, peer_, buffer.addresses[0], buffer.size, &size,
                            buffer.memory.type(), tag, &buffer, context_, nullptr)
            : BMI_post_recv_list(&id, peer_, buffer.addresses.data(), buffer.sizes.data(),
                                 static_cast<int>(buffer.sizes.size()), buffer.size, &size,
                                 buffer.memory.type(), tag, &buffer, context_, nullptr);
    if (result < 0) fail("a receive", result);
    if (result == 1) on_received(buffer, size);
  }

  void on_received(Buffer& buffer, bmi_size_t size) {
    if (size != buffer.size) fail_on_size(buffer.size, size);
    received_.push_back(&buffer);
  }

  void pause();
  [[noreturn]] static void fail(const char* what, int error);
  [[noreturn]] static void fail_on_size(bmi_size_t expected, bmi_size_t actual);

  bmi_context_id context_;
  BMI_addr_t peer_;
  int idle_ms_;
  std::uint64_t open_sends_ = 0;
  std::vector<Buffer*> received_;

  std::uint64_t idle_polls_ = 0;
  Clock::time_point idle_since_;
  std::array<bmi_op_id_t, kBatch> ids_{};
  std::array<bmi_error_code_t, kBatch> errors_{};
  std::array<bmi_size_t, kBatch> sizes_{};
  std::array<void*, kBatch> users_{};
};

}  // namespace sluice::cli::perf
