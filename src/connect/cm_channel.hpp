// librdmacm's event channel and identifiers, in a form that a coroutine can wait on. Handing on an
// event and ending an identifier allocate nothing.
#pragma once

#include <rdma/rdma_cma.h>

#include <atomic>
#include <boost/container/static_vector.hpp>
#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/list.hpp"
#include "connect/loop.hpp"
#include "link/link.hpp"

namespace sluice::connect {

// A copy: the original is acknowledged at once, or destroying its identifier would block.
struct CmEvent {
  rdma_cm_event_type type;
  int status;
  bool allows_reads;         // The peer both issues and answers RDMA reads.
  wire::Bytes private_data;  // Its identifier keeps them, and only those of its first such event.
};

class CmChannel;

class CmId : Immovable {
 public:
  // Gives it back to its channel, which destroys it as soon as that is safe.
  struct Release {
    void operator()(CmId* id) const noexcept;
  };
  using Ptr = std::unique_ptr<CmId, Release>;

  class NextEvent {
   public:
    explicit NextEvent(CmId& id) : id_{id} {}
    [[nodiscard]] bool await_ready() const { return !id_.events_.empty(); }
    void await_suspend(std::coroutine_handle<> waiter) { id_.waiter_ = waiter; }
    CmEvent await_resume();

   private:
    CmId& id_;
  };

  explicit CmId(CmChannel& channel);
  ~CmId();

  [[nodiscard]] rdma_cm_id* handle() const { return id_; }
  [[nodiscard]] IpEndpoint near_end() const;
  [[nodiscard]] IpEndpoint far_end() const;
  [[nodiscard]] std::size_t unread_events() const { return events_.size(); }
  NextEvent next_event() { return NextEvent{*this}; }
  // Whether a message to the peer would now fail to leave a Soft-RoCE device. One such failure ends
  // that device's connection management for good.
  [[nodiscard]] bool must_keep_silent() const;
  // That, or else the state of its port. A device that has failed is not worth waiting for.
  enum class WayOut : std::uint8_t { open, down, harmful };
  [[nodiscard]] WayOut way_out() const;

  // When a request or a reply names the QP number of a connection that still stands, the kernel
  // that gets it ends that connection as stale. A connector's identifier outlives its QP, so it
  // claims the number, and a later link that is given the same one is taken away.
  void claim(std::uint32_t queue_pair);
  std::unique_ptr<link::Link> unless_claimed(std::unique_ptr<link::Link> link);

  // On iWARP, destroying the identifier or the QP of an unanswered connect blocks until the kernel
  // gives up. So the identifier has the link meanwhile, and both outlive a call that ends first.
  void hold_until_answered(std::unique_ptr<link::Link> link);
  // Unlike the rest, this may be called without the engine's lock.
  Status connect(rdma_conn_param& parameters);
  std::unique_ptr<link::Link> take_link() { return std::move(link_); }

  // From now on the peer is told when this ends.
  void mark_connected() { state_ = State::connected; }

 private:
  friend class CmChannel;

  // The second and third are iWARP's: before rdma_connect is called, and after.
  enum class State : std::uint8_t {
    unknown_to_peer,
    about_to_ask,
    unanswered,
    unconnected,
    connected
  };

  // The first event that a call does not expect ends it, and at most two kinds come before that
  // one.
  static constexpr std::size_t kMostEvents = 3;

  void adopt(rdma_cm_id* id);
  void on_event(CmEvent event);

  CmChannel& channel_;
  rdma_cm_id* id_ = nullptr;
  bool on_soft_roce_ = false;
  std::atomic<State> state_ = State::unknown_to_peer;
  std::unique_ptr<link::Link> link_;
  boost::container::static_vector<CmEvent, kMostEvents> events_;
  boost::container::static_vector<std::byte, UINT8_MAX> private_data_;
  std::coroutine_handle<> waiter_;
  std::uint32_t queue_pair_ = 0;
  std::vector<std::unique_ptr<link::Link>> stand_ins_;
  ListHook claim_hook_;
  ListHook released_hook_;
  ListHook iwarp_hook_;
};

class CmChannel : Immovable {
 public:
  // The request is the identifier's first event. If this throws std::bad_alloc, it is rejected.
  using OnRequest = std::function<void(CmId::Ptr)>;

  CmChannel(Loop& loop, Timers& timers, OnRequest on_request);
  ~CmChannel();

  Status open();
  Result<CmId::Ptr> create_id();

  // Whether destroying it would block.
  [[nodiscard]] bool has_unanswered_connects() const;

  // In a forked child: from now on librdmacm is not called, for these are the parent's.
  void abandon();

 private:
  friend class CmId;

  [[nodiscard]] bool may_destroy(const CmId& id) const;
  void release(CmId& id) noexcept;
  void destroy_released();
  void take_events();
  bool take_event();
  void take_request(rdma_cm_id* id, const CmEvent& request);

  Loop& loop_;
  Timers& timers_;
  OnRequest on_request_;
  rdma_event_channel* channel_ = nullptr;
  std::optional<Watch> watch_;
  List<CmId, &CmId::released_hook_> released_;  // Owned.
  List<CmId, &CmId::claim_hook_> claimants_;
  List<CmId, &CmId::iwarp_hook_> iwarp_connects_;
  Timer next_look_;
  bool abandoned_ = false;
};

}  // namespace sluice::connect
