// librdmacm's event channel and identifiers, in a form that a coroutine can wait on.
#pragma once

#include <rdma/rdma_cma.h>

#include <coroutine>
#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "connect/loop.hpp"

namespace sluice::connect {

// A copy: the original is acknowledged at once, or destroying its identifier would block.
struct CmEvent {
  rdma_cm_event_type type;
  int status;
  std::vector<std::byte> private_data;
};

class CmChannel;

class CmId : Immovable {
 public:
  class NextEvent {
   public:
    explicit NextEvent(CmId& id) : id_{id} {}
    [[nodiscard]] bool await_ready() const { return !id_.events_.empty(); }
    void await_suspend(std::coroutine_handle<> waiter) { id_.waiter_ = waiter; }
    CmEvent await_resume();

   private:
    CmId& id_;
  };

  CmId(CmChannel& channel, rdma_cm_id* id);
  ~CmId();

  [[nodiscard]] rdma_cm_id* handle() const { return id_; }
  NextEvent next_event() { return NextEvent{*this}; }

  // What the peer is told when this is destroyed.
  void mark_connected() { connected_ = true; }

 private:
  friend class CmChannel;

  CmChannel& channel_;
  rdma_cm_id* id_;
  bool connected_ = false;
  std::list<CmEvent> events_;
  std::coroutine_handle<> waiter_;
};

class CmChannel : Immovable {
 public:
  using OnRequest = std::function<void(std::unique_ptr<CmId>, CmEvent)>;

  CmChannel(Loop& loop, Timers& timers, OnRequest on_request);
  ~CmChannel();

  Status open();
  Result<std::unique_ptr<CmId>> create_id();

  // In a forked child: from now on librdmacm is not called, for these are the parent's.
  void abandon();

 private:
  friend class CmId;

  struct Ended {
    rdma_cm_id* id;
    bool connected;
  };

  static void destroy(const Ended& ended);
  void end(const Ended& ended);
  void take_event();

  Loop& loop_;
  Timers& timers_;
  OnRequest on_request_;
  rdma_event_channel* channel_ = nullptr;
  std::optional<Watch> watch_;
  std::vector<Ended> awaiting_port_;
  Timer port_check_;
  bool abandoned_ = false;
};

}  // namespace sluice::connect
