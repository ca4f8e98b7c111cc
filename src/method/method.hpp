#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "host/abi.hpp"
#include "host/turn_taking.hpp"
#include "host/upcalls.hpp"
#include "method/address.hpp"
#include "method/instance.hpp"

namespace sluice::method {

// The arguments of any post.
struct Post {
  [[nodiscard]] protocol::Posting of(const memory::BufferList& buffers) const {
    return {buffers, user_pointer, tag, kind, static_cast<protocol::ContextId>(context)};
  }

  bmi_op_id_t* id;
  bmi_method_addr* address;
  protocol::Kind kind;
  bmi_msg_tag_t tag;
  void* user_pointer;
  bmi_context_id context;
};

// Where a test call puts its reports.
struct Reports {
  int* count;
  bmi_error_code_t* error_codes;
  bmi_size_t* actual_sizes;
  void** user_pointers;  // May be null.
};

// The slots of one method table, in C++. They check a caller's arguments, return BMI codes and may
// throw; tables.cpp keeps that from reaching C. It is never destroyed, as its control thread may
// outlive main().
class Method : Immovable {
 public:
  explicit constexpr Method(Scheme scheme) : scheme_{scheme} {}

  // method.cpp: life, settings and memory.
  // `caller` is an address in BMI's core.
  int initialize(const void* caller, const bmi_method_ops& table, bmi_method_addr* listen_address,
                 int method_id, int flags, char* options);
  int finalize();
  int set_info(int option, void* parameter);
  int get_info(int option, void* parameter);
  void* memalloc(bmi_size_t size);
  int memfree(void* buffer);

  // method_contexts.cpp
  int open_context(bmi_context_id context);
  void close_context(bmi_context_id context);

  // method_addresses.cpp
  bmi_method_addr* look_up(const char* written);
  const char* name_of(bmi_method_addr* address);
  int is_in_range(bmi_method_addr* address, const char* pattern, int prefix_bits);

  // method_posts.cpp. A post puts off cancellation itself, where it needs to.
  int post(const Post& post, const void* buffer, bmi_size_t size);
  int post(const Post& post, const void* const* buffers, const bmi_size_t* sizes, int count,
           bmi_size_t total_size);

  // method_operations.cpp
  int cancel(bmi_op_id_t id, bmi_context_id context);

  // method_tests.cpp. Of these, test_context() puts off cancellation itself.
  int test_some(std::span<const bmi_op_id_t> ids, int* indices, const Reports& reports, int idle_ms,
                bmi_context_id context);
  int test_context(std::span<bmi_op_id_t> ids, const Reports& reports, int idle_ms,
                   bmi_context_id context);
  int test_unexpected(std::span<bmi_method_unexpected_info> infos, int* count, int idle_ms);
  int unexpected_free(void* buffer);

  [[nodiscard]] const char* scheme() const { return scheme_.name; }
  // Null unless it is running. Hold lifecycle_mutex() to keep it so outside a slot.
  [[nodiscard]] Instance* instance() const { return instance_; }
  [[nodiscard]] bool has_contexts() const { return open_contexts_ != 0; }
  // In a forked child that lacks the parent's registered memory. The instance cannot even be
  // destroyed there, so it is left alone, and calls fail as if the method were not running.
  void strand();

  // Logs what was wrong with a call, and returns the code for it.
  [[gnu::cold]] int refuse(const char* flaw, Errc code = Errc::invalid_argument) const;

 private:
  // What a post returns.
  static constexpr int kQueued = 0;
  static constexpr int kAlreadyDone = 1;

  [[nodiscard]] bool is_open(bmi_context_id context) const {
    return static_cast<std::uint64_t>(context) < protocol::kContexts &&
           (open_contexts_.load(std::memory_order_relaxed) >> context & 1U) != 0;
  }
  static Duration patience(int idle_ms) { return std::chrono::milliseconds{idle_ms}; }
  Status start(Address* listen_address, int flags, const char* options);
  int fail_to_start(const Error& error) const;
  [[gnu::cold]] void explain_if_stranded() const;
  [[gnu::cold]] int refuse_under_lock(const char* flaw, Errc code) const;
  [[gnu::noinline]] void look_for_neighbour();
  int submit(const Post& post, const memory::BufferList& buffers);
  int receive(const Post& post, const memory::BufferList& buffers);
  int send(const Post& post, const memory::BufferList& buffers);
  // What those two have no short way for. It is called with the lock, and releases it.
  int hand_over(const Post& post, const memory::BufferList& buffers);
  // Only the copies get an address, so the short ways can keep the originals in registers.
  int hand_over_copies(const Post& post, const memory::BufferList& buffers) {
    return hand_over(Post{post}, memory::BufferList{buffers});
  }
  [[gnu::cold]] static int give_up(protocol::Peer& peer, const Error& error);
  [[gnu::cold]] protocol::Peer* peer_of(Address& address);
  [[gnu::noinline, gnu::flatten]] void await_report(protocol::ContextId context, int idle_ms);
  bool may_drop(Address& address);
  void drop(bmi_method_addr& address);
  bool has_address(protocol::Peer& peer) const noexcept;
  [[gnu::cold]] bool introduce(protocol::Peer& peer) const;
  void forget_departed();

  Scheme scheme_;
  Instance* instance_ = nullptr;  // Owned.
  int method_id_ = -1;
  std::atomic<std::uint32_t> open_contexts_ = 0;  // None while it is not running.
  std::atomic<bool> wakes_for_unexpected_ = true;
  std::atomic<bool> takes_turns_ = false;
  mutable std::atomic<bool> owes_explanation_ = false;
  // Guarded by the engine's lock:
  bool request_announced_ = false;
  host::TurnTaking turns_;
  std::optional<host::Upcalls> upcalls_;
};

}  // namespace sluice::method
