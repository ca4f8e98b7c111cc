#include "test/method/node.hpp"

#include <gtest/gtest.h>

#include <array>
#include <stdexcept>
#include <string>
#include <utility>

#include "sluice.h"
#include "test/method/pending_cancel.hpp"

namespace sluice::api_test {
namespace {

// Long, so that a lost wake-up shows.
constexpr int kIdleMs = 30'000;

std::string describe(const Message& message) {
  return "message " + std::to_string(message.serial) + " with tag " + std::to_string(message.tag) +
         " and " + std::to_string(message.bytes) + " bytes";
}

bmi_buffer_type type_of(const Message& message) {
  return message.memory == Memory::from_bmi ? BMI_PRE_ALLOC : BMI_EXT_ALLOC;
}

}  // namespace

void keep_trying(const char* what_for, const std::function<bool()>& done) {
  for (const auto deadline = Clock::now() + kPatience; !done();) {
    if (Clock::now() > deadline) throw std::runtime_error{std::string{"no sign of "} + what_for};
  }
}

std::uint64_t counter(const char* name) {
  std::uint64_t value = 0;
  if (sluice_counter_value(name, &value) != 0) throw std::invalid_argument{name};
  return value;
}

Node::Node(BMI_addr_t usual_peer) : peer{usual_peer} { EXPECT_EQ(BMI_open_context(&context), 0); }

Node::~Node() {
  BMI_close_context(context);
  for (const Operation& operation : operations_) {
    if (!operation.error || !operation.buffer) continue;
    EXPECT_TRUE(operation.buffer->is_untouched_after(0))
        << describe(operation.message) << " was written after its failure had been reported";
  }
}

Node::Operation& Node::prepare(Message message, bool receives) {
  if (message.peer == 0) message.peer = peer;
  if (!receives) message.room = message.bytes;
  auto buffer = std::make_unique<Buffer>(message);
  if (!receives) buffer->write_message();
  ++unreported_;
  return operations_.emplace_back(Operation{message, receives, std::move(buffer)});
}

Ticket Node::posted(Operation& operation, int returned) {
  EXPECT_EQ(operation.id != 0, returned == 0);
  if (returned != 0) {
    conclude(operation, std::min(returned, 0), static_cast<bmi_size_t>(operation.message.bytes));
  }
  return Ticket{operations_.size() - 1};
}

Ticket Node::post_send(const Message& message, decltype(BMI_post_send)& plain,
                       decltype(BMI_post_send_list)& list) {
  Operation& send = prepare(message, false);
  const Buffer& from = *send.buffer;
  const BMI_addr_t to = send.message.peer;
  const auto bytes = static_cast<bmi_size_t>(message.bytes);
  return posted(send, message.cut.is_list()
                          ? list(&send.id, to, from.pieces(), from.sizes(), from.count(), bytes,
                                 type_of(message), message.tag, &send, context, nullptr)
                          : plain(&send.id, to, *from.pieces(), bytes, type_of(message),
                                  message.tag, &send, context, nullptr));
}

Ticket Node::send(const Message& message) {
  return post_send(message, BMI_post_send, BMI_post_send_list);
}

Ticket Node::send_unexpected(const Message& message) {
  return post_send(message, BMI_post_sendunexpected, BMI_post_sendunexpected_list);
}

Ticket Node::receive(const Message& message) {
  Operation& receive = prepare(message, true);
  const Buffer& into = *receive.buffer;
  const BMI_addr_t from = receive.message.peer;
  const auto room = static_cast<bmi_size_t>(message.room);
  bmi_size_t actual = 0;
  const int returned =
      message.cut.is_list()
          ? BMI_post_recv_list(&receive.id, from, into.pieces(), into.sizes(), into.count(), room,
                               &actual, type_of(message), message.tag, &receive, context, nullptr)
          : BMI_post_recv(&receive.id, from, *into.pieces(), room, &actual, type_of(message),
                          message.tag, &receive, context, nullptr);
  EXPECT_EQ(returned, 0) << "OrangeFS asserts that a receive is queued";
  return posted(receive, returned);
}

void Node::cancel(Ticket ticket) {
  if (!at(ticket).error) {
    EXPECT_EQ(BMI_cancel(at(ticket).id, context), 0);
  }
}

void Node::collect(int idle_ms) {
  constexpr int kBatch = 16;
  std::array<bmi_op_id_t, kBatch> ids{};
  std::array<bmi_error_code_t, kBatch> errors{};
  std::array<bmi_size_t, kBatch> sizes{};
  std::array<void*, kBatch> users{};
  for (int count = kBatch; count == kBatch; idle_ms = 0) {
    const int result = with_cancel_pending([&] {
      return BMI_testcontext(kBatch, ids.data(), &count, errors.data(), sizes.data(), users.data(),
                             idle_ms, context);
    });
    ASSERT_GE(result, 0);
    for (std::size_t i = 0; std::cmp_less(i, count); ++i) {
      Operation& operation = *static_cast<Operation*>(users.at(i));
      ASSERT_FALSE(operation.error) << describe(operation.message) << " was reported twice";
      EXPECT_EQ(ids.at(i), operation.id);
      conclude(operation, errors.at(i), sizes.at(i));
    }
  }
}

// The buffer of a failed receive is kept, erased, so that a late write will show.
void Node::conclude(Operation& operation, int error, bmi_size_t bytes) {
  const Message& message = operation.message;
  operation.error = error;
  --unreported_;
  EXPECT_TRUE(operation.buffer->is_untouched_after(message.bytes)) << describe(message);
  if (error == 0) {
    EXPECT_EQ(static_cast<std::size_t>(bytes), message.bytes) << describe(message);
    EXPECT_TRUE(operation.buffer->holds_message()) << describe(message);
  }
  if (error != 0 && operation.receives) {
    operation.buffer->erase();
  } else {
    operation.buffer.reset();
  }
}

int Node::finish(Ticket ticket) {
  Operation& operation = at(ticket);
  keep_trying("a report", [&] {
    if (!operation.error) collect(kIdleMs);
    return operation.error.has_value();
  });
  operation.judged = true;
  return operation.error.value_or(0);
}

void Node::finish_all() {
  for (std::size_t i = 0; i < operations_.size(); ++i) {
    if (operations_[i].judged) continue;
    ASSERT_STREQ(bmi_status_string(finish(Ticket{i})), "BMI_SUCCESS")
        << describe(operations_[i].message);
  }
}

bool Node::is_reported(Ticket ticket) {
  collect(0);
  return at(ticket).error.has_value();
}

std::size_t Node::unreported() {
  collect(0);
  return unreported_;
}

const void* Node::address_of(Ticket ticket) { return *at(ticket).buffer->pieces(); }

BMI_addr_t Node::take_unexpected(const Message& message) {
  BMI_unexpected_info info{};
  keep_trying("an unexpected message", [&] {
    int count = 0;
    EXPECT_GE(BMI_testunexpected(1, &count, &info, kIdleMs), 0);
    return count == 1;
  });
  const std::span bytes{static_cast<const std::byte*>(info.buffer), static_cast<size_t>(info.size)};
  EXPECT_EQ(info.error_code, 0);
  EXPECT_EQ(info.tag, message.tag);
  EXPECT_EQ(bytes.size(), message.bytes);
  EXPECT_TRUE(is_part_of(message, bytes)) << describe(message);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(info.buffer) % 8, 0U) << "it is decoded in place";
  EXPECT_EQ(BMI_unexpected_free(info.addr, info.buffer), 0);
  return peer = info.addr;
}

}  // namespace sluice::api_test
