#pragma once

#include <array>
#include <cstdint>

#include "base/descriptor.hpp"
#include "base/list.hpp"
#include "base/object_pool.hpp"
#include "host/abi.hpp"
#include "progress/futex.hpp"
#include "protocol/match_table.hpp"
#include "test/soft/rig.hpp"
#include "verbs/providers.hpp"
#include "wire/message.hpp"

namespace sluice::bench {

// A limit for latency and idleness: the least that a method for Sluice's protocol could do. It
// locks, puts off cancellation where it must, counts credits, keeps a copy, matches the tag and
// reports, or sleeps. It has one peer and no window, no failures, no statistics and nowhere to put
// an early message.
class LeastMethod : Immovable {
 public:
  // While this lives, libsluice-bmi posts to the method and tests it, in place of Sluice.
  class StandingIn : Immovable {
   public:
    explicit StandingIn(LeastMethod& method);
    ~StandingIn();

   private:
    bmi_method_ops sluices_slots_;
  };

  LeastMethod();
  void connect(const soft::test::Partner& other);

  // Not if BMI's calls go to OrangeFS's library. Ask once BMI has started.
  static bool can_stand_in();

 private:
  static constexpr std::uint32_t kBuffers = 64;  // As many as Sluice's shared queue starts with.

  struct Header {
    std::uint32_t serial;
    std::uint32_t credits;
    std::int64_t tag;
  };
  struct Message {
    Header header;
    std::array<std::byte, 32> payload;
  };
  struct Receive {
    void* buffer;
    std::size_t bytes;
    void* user_pointer;
    protocol::MatchHook<Receive> match{};
    ListHook hook{};
  };

  void send(const void* buffer, std::size_t bytes, bmi_msg_tag_t tag);
  bmi_op_id_t receive(void* buffer, std::size_t bytes, bmi_msg_tag_t tag, void* user_pointer);
  int test(std::span<bmi_op_id_t> ids, bmi_error_code_t* errors, bmi_size_t* sizes, void** users,
           int idle_ms);
  void poll();
  void sleep(int idle_ms);
  void deliver(const ibv_wc& completion);
  void post_used_buffers();

  soft::test::Node node_{{.cap = {64, kBuffers, 1, 1, sizeof(Message)}}};
  soft::test::Buffer& buffers_ = node_.buffer(soft::test::Bytes(kBuffers * wire::kMessageBytes));
  verbs::Provider provider_ =
      verbs::identify_provider(node_.limits, ibv_get_device_name(node_.context->device));
  ReadySet events_ = ReadySet::create().value();
  progress::FairMutex mutex_;
  protocol::MatchTable<Receive, &Receive::match, protocol::KeysOf::this_process> waiting_{0};
  List<Receive, &Receive::hook> finished_;
  ObjectPool<Receive> receives_;
  std::array<Message, kBuffers> kept_{};
  std::uint32_t sent_ = 0;
  std::uint32_t received_ = 0;
  std::uint32_t posted_buffers_ = 0;
  std::uint32_t credits_ = kBuffers;
  std::uint32_t owed_ = 0;
};

}  // namespace sluice::bench
