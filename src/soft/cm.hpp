// rdma_cm. A port is a local socket's name and a connection is a socket, whose end of file is the
// request to disconnect; so the kernel reports a death. Messages are handled when the application
// asks for an event. One lock, taken before the host's, guards everything here.
#pragma once

#include <rdma/rdma_cma.h>

#include <algorithm>
#include <map>

#include "soft/endpoint.hpp"
#include "soft/host.hpp"

namespace sluice::soft {

class CmId;

struct CmEvent : rdma_cm_event {
  std::array<std::uint8_t, 256> data;
  CmId* charged_to;  // Cannot be destroyed until this is acknowledged.
};

class CmChannel : public rdma_event_channel {
 public:
  CmChannel();

  CmId& create_id();
  void destroy(CmId& id);
  void each_id(const auto& visit) {
    for (auto& [number, id] : ids_) visit(*id);
  }

  void watch(const Descriptor& socket, const CmId& id);
  void unwatch(const Descriptor& socket);
  void push(std::unique_ptr<CmEvent> event) { events_.push(std::move(event)); }
  // Null if there is none.
  std::unique_ptr<CmEvent> next_event();

 private:
  Descriptor poller_;
  EventQueue<std::unique_ptr<CmEvent>> events_;
  std::uint64_t last_number_ = 0;
  std::map<std::uint64_t, std::unique_ptr<CmId>> ids_;
};

class CmId : public rdma_cm_id {
 public:
  CmId(CmChannel& events, std::uint64_t number);
  CmId(const CmId&) = delete;
  CmId& operator=(const CmId&) = delete;
  ~CmId();

  void set_option(int level, int name, const void* value, std::size_t length);
  void bind(Endpoint address);
  void listen();
  void resolve_address(const sockaddr* source, Endpoint destination);
  void resolve_route();
  void connect(const rdma_conn_param* param);
  void accept(const rdma_conn_param* param);
  void reject(const void* data, std::uint8_t length);
  void establish();
  void notify();
  void disconnect();

  // Fills in the attributes for a move to attr.qp_state, and gives their mask.
  int qp_attributes(ibv_qp_attr& attr) const;
  void create_qp(ibv_pd* domain, ibv_qp_init_attr& init);

  // One of its sockets is readable. May destroy this id.
  void on_readable();
  void on_device_removed(std::uint32_t device);
  void on_address_changed(std::uint32_t device, std::uint32_t port);
  void on_neighbour_lost();
  void close_in_child();

  // An iWARP connect has had no answer, and its timer runs. Its id and QP cannot be destroyed.
  [[nodiscard]] bool is_unanswered() const;
  [[nodiscard]] std::uint32_t qp_num() const { return ours_.param.qp_num; }
  [[nodiscard]] std::uint64_t number() const { return number_; }
  [[nodiscard]] const CmId* listener() const { return listener_; }
  [[nodiscard]] CmChannel& events() const { return static_cast<CmChannel&>(*channel); }

  std::uint32_t unacknowledged_events = 0;

 private:
  enum class State : std::uint8_t {
    idle,
    bound,
    listening,
    address_resolved,
    route_resolved,
    connecting,
    responded,
    awaiting_request,
    requested,
    accepted,
    established,
    closed
  };

  struct Message {
    enum class Kind : std::uint8_t { request, reply, ready, reject, unreachable };

    [[nodiscard]] bool is_from_qp_of(const Message& other) const {
      return param.qp_num == other.param.qp_num && lid == other.lid &&
             std::ranges::equal(gid.raw, other.gid.raw);
    }

    Kind kind = Kind::ready;
    Endpoint source{};
    Endpoint destination{};
    Transport transport = Transport::infiniband;
    std::uint32_t fabric = 0;
    std::uint16_t lid = 0;
    ibv_gid gid{};
    ibv_mtu mtu = IBV_MTU_4096;
    std::uint32_t psn = 0;
    std::uint8_t ack_timeout = 0;
    int reason = 0;
    rdma_conn_param param{};
    std::array<std::uint8_t, 256> data{};
  };

  [[nodiscard]] const Device& device() const { return static_cast<Device&>(*verbs->device); }
  [[nodiscard]] bool is_iwarp() const;
  [[nodiscard]] std::uint8_t data_limit(Message::Kind kind) const;
  [[nodiscard]] ibv_gid_entry source_gid() const;
  bool attach_to_device();
  void claim_port(std::uint16_t port);
  void publish_addresses();

  void describe_self(Message::Kind kind, const rdma_conn_param* param);
  void send(const Message& message) const;
  void emit(rdma_cm_event_type type, int status = 0, const Message* message = nullptr);
  void close_with(rdma_cm_event_type type, int status, const Message* message = nullptr);
  void start_timer();
  void stop_timer();
  void admit_callers();
  void on_request(const Message& request);
  bool ends_stale_connection(const Message& message);
  void on_reply(const Message& reply);
  void on_end_of_file();

  int path_attributes(ibv_qp_attr& attr) const;
  void move_qp(ibv_qp_state target);
  void start_qp(bool accepting);
  void stop_qp();

  std::uint64_t number_;
  State state_ = State::idle;
  Endpoint local_;
  Endpoint remote_;
  std::vector<Descriptor> ports_;  // One for each address family.
  Descriptor socket_;
  Descriptor timer_;
  CmId* listener_ = nullptr;  // Until the request has been read.
  Message ours_;
  std::optional<Message> theirs_;
  std::uint32_t stream_qp_serial_ = 0;
  bool was_connected_ = false;
  bool deaf_ = false;
  bool ipv6_only_ = false;
};

class Manager {
 public:
  // Locks the calling process's manager for as long as it lives.
  class Access {
   public:
    Access();
    Manager* operator->() const { return manager_; }

   private:
    std::unique_lock<std::mutex> lock_;
    Manager* manager_;
  };

  CmChannel& create_channel() { return channels_.emplace_back(); }
  void destroy(CmChannel& channel);
  void each_id(const auto& visit) {
    for (CmChannel& channel : channels_) channel.each_id(visit);
  }
  // Whether an unanswered connect holds the QP.
  bool is_connecting(const Qp& qp);

  // The caller holds an Access. As in librdmacm, these stay open for good.
  static std::vector<Context*> contexts();
  static ibv_pd* default_pd(ibv_context* context);

 private:
  static void abandon_in_child();

  std::list<CmChannel> channels_;
  std::vector<Context*> contexts_;
  std::map<ibv_context*, ibv_pd*> default_pds_;
  Manager* ancestor_ = nullptr;  // What a fork left behind, kept from leak checkers.
};

}  // namespace sluice::soft
