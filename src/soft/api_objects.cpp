// libibverbs: making, using and destroying the objects of a context.
#include <pthread.h>

#include <cstdlib>
#include <thread>

#include "soft/api.hpp"
#include "soft/cm.hpp"

#undef ibv_reg_mr

using namespace sluice::soft;

namespace {

template <class T, class... Arguments>
T* create(ibv_context* context, Arguments&&... arguments) {
  return null_on_failure([&] {
    return locked(context, [&](Context& owner) {
      return owner.create<T>(std::forward<Arguments>(arguments)...);
    });
  });
}

int change(auto* handle, const auto& action) {
  return errno_value([&] {
    locked(handle, [&](auto& object) {
      require(object.owner().works(), EIO);
      action(object);
    });
  });
}

// Without the host's lock: commands of several threads overlap, and data moves meanwhile.
void await_firmware(ibv_context* context, std::chrono::microseconds Settings::* command) {
  const Context& owner = own(context);
  if (owner.host().fabric().runs_by_itself())
    std::this_thread::sleep_for(owner.settings().*command);
}

void check_windows(const Resource& /*object*/) {}
void check_windows(const Mr& mr) { require(!mr.has_bound_window()); }
void check_windows(const Qp& qp) {
  require(!qp.profile().rxe_quirks || !qp.has_bound_window(), EBUSY);
}

// Like libibverbs, this waits until the object's fetched events have been acknowledged.
int destroy(auto* handle) {
  return errno_value([&] {
    auto& object = own(handle);
    Host& host = object.host();
    std::unique_lock lock(host);
    require(!host.faults().destroys_fail && object.owner().health() != Context::Health::removed,
            EIO);
    require(object.users == 0, EBUSY);
    check_windows(object);
    while (object.unacknowledged_events > 0) {
      if (!host.fabric().runs_by_itself()) {
        complain("deadlock: an object is destroyed before its events are acknowledged");
        std::abort();
      }
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      lock.lock();
    }
    object.owner().destroy(object);
  });
}

// iWARP's connection manager holds a QP from its connect until the answer.
void await_answer(const Qp& qp) {
  if (qp.profile().transport != Transport::iwarp || !qp.host().fabric().runs_by_itself()) return;
  while (Manager::Access()->is_connecting(qp)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

// Returns 0 once `take` has found an event, or -1 with errno.
int await_event(Host& host, int fd, const auto& take) {
  const Inside inside;
  const auto found = [&] {
    const std::scoped_lock lock(host);
    host.collect();
    return take();
  };
  while (!found()) {
    errno = EAGAIN;
    if (!host.fabric().runs_by_itself() || errno_value([&] { await_readable(fd); }) != 0) return -1;
  }
  return 0;
}

void acknowledge(auto* handle, unsigned count) {
  locked(handle, [&](Resource& object) { object.unacknowledged_events -= count; });
}

int poll_cq(ibv_cq* handle, int entries, ibv_wc* wc) {
  return locked(handle, [&](Cq& cq) {
    if (cq.host().fabric().runs_by_itself()) cq.host().progress();
    return cq.poll({wc, static_cast<std::size_t>(std::max(entries, 0))});
  });
}

int req_notify_cq(ibv_cq* handle, int solicited_only) {
  locked(handle, [&](Cq& cq) { cq.arm(solicited_only != 0); });
  return 0;
}

int post_send(ibv_qp* handle, ibv_send_wr* wr, ibv_send_wr** bad_wr) {
  return locked(handle, [&](Qp& qp) { return qp.post_send(wr, bad_wr); });
}

// For a call in which the real provider only touches memory, so that it is no cancellation point.
template <auto kCall>
int quietly(auto... arguments) {
  int state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
  const int result = kCall(arguments...);
  pthread_setcancelstate(state, nullptr);
  return result;
}

int post_recv(ibv_qp* handle, ibv_recv_wr* wr, ibv_recv_wr** bad_wr) {
  return locked(handle, [&](Qp& qp) { return qp.post_receive(wr, bad_wr); });
}

int post_srq_recv(ibv_srq* handle, ibv_recv_wr* wr, ibv_recv_wr** bad_wr) {
  return locked(handle, [&](Srq& srq) { return srq.queue().post(wr, bad_wr); });
}

std::nullptr_t unsupported() {
  errno = EOPNOTSUPP;
  return nullptr;
}

ibv_mw* alloc_mw(ibv_pd* pd, ibv_mw_type type) {
  return type == IBV_MW_TYPE_2 ? create<Window>(pd->context, own(pd)) : unsupported();
}

int dealloc_mw(ibv_mw* mw) { return destroy(mw); }

}  // namespace

ibv_context_ops sluice::soft::context_operations(const Profile& profile) {
  ibv_context_ops ops{};
  ops.poll_cq = poll_cq;
  if (profile.polls_quietly) ops.poll_cq = quietly<poll_cq>;
  ops.req_notify_cq = req_notify_cq;
  ops.post_send = post_send;
  if (profile.posts_quietly) ops.post_send = quietly<post_send>;
  ops.post_recv = post_recv;
  ops.post_srq_recv = post_srq_recv;
  if (profile.has_windows()) {
    ops.alloc_mw = alloc_mw;
    ops.dealloc_mw = dealloc_mw;
  }
  return ops;
}

SLUICE_SOFT_EXPORT ibv_pd* ibv_alloc_pd(ibv_context* context) {
  return create<Pd>(context, own(context));
}

SLUICE_SOFT_EXPORT int ibv_dealloc_pd(ibv_pd* pd) { return destroy(pd); }

SLUICE_SOFT_EXPORT ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, std::size_t length,
                                            std::uint64_t iova, unsigned access) {
  if (iova != address_of(addr)) return unsupported();
  await_firmware(pd->context, &Settings::registration_time);
  return create<Mr>(pd->context, own(pd), Range{iova, length}, access);
}

SLUICE_SOFT_EXPORT ibv_mr* ibv_reg_mr(ibv_pd* pd, void* addr, std::size_t length, int access) {
  return ibv_reg_mr_iova2(pd, addr, length, address_of(addr), static_cast<unsigned>(access));
}

SLUICE_SOFT_EXPORT int ibv_dereg_mr(ibv_mr* mr) {
  await_firmware(mr->context, &Settings::registration_time);
  return destroy(mr);
}

SLUICE_SOFT_EXPORT ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  return create<Channel>(context, own(context));
}

SLUICE_SOFT_EXPORT int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  return destroy(channel);
}

SLUICE_SOFT_EXPORT ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context,
                                         ibv_comp_channel* channel, int comp_vector) {
  return create<Cq>(context, own(context), cqe, cq_context, static_cast<Channel*>(channel),
                    comp_vector);
}

SLUICE_SOFT_EXPORT int ibv_resize_cq(ibv_cq* /*cq*/, int /*cqe*/) { return EOPNOTSUPP; }
SLUICE_SOFT_EXPORT int ibv_destroy_cq(ibv_cq* cq) { return destroy(cq); }

SLUICE_SOFT_EXPORT int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** cq_context) {
  return await_event(own(channel).host(), channel->fd, [&] {
    Cq* const fired = own(channel).events.pop().value_or(nullptr);
    if (fired == nullptr) return false;
    ++fired->unacknowledged_events;
    *cq = fired;
    *cq_context = fired->cq_context;
    return true;
  });
}

SLUICE_SOFT_EXPORT void ibv_ack_cq_events(ibv_cq* cq, unsigned nevents) {
  acknowledge(cq, nevents);
}

SLUICE_SOFT_EXPORT ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* srq_init_attr) {
  return create<Srq>(pd->context, own(pd), *srq_init_attr);
}

SLUICE_SOFT_EXPORT int ibv_modify_srq(ibv_srq* srq, ibv_srq_attr* srq_attr, int srq_attr_mask) {
  return change(srq, [&](Srq& queue) { queue.modify(*srq_attr, srq_attr_mask); });
}

SLUICE_SOFT_EXPORT int ibv_query_srq(ibv_srq* srq, ibv_srq_attr* srq_attr) {
  return change(srq, [&](const Srq& queue) { *srq_attr = queue.attributes(); });
}

SLUICE_SOFT_EXPORT int ibv_destroy_srq(ibv_srq* srq) { return destroy(srq); }

SLUICE_SOFT_EXPORT ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  await_firmware(pd->context, &Settings::qp_command_time);
  return create<Qp>(pd->context, own(pd), *qp_init_attr);
}

SLUICE_SOFT_EXPORT int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  await_firmware(qp->context, &Settings::qp_command_time);
  return change(qp, [&](Qp& pair) { pair.modify(*attr, attr_mask); });
}

SLUICE_SOFT_EXPORT int ibv_query_qp(ibv_qp* qp, ibv_qp_attr* attr, int /*attr_mask*/,
                                    ibv_qp_init_attr* init_attr) {
  return change(qp, [&](Qp& pair) { pair.query(*attr, *init_attr); });
}

SLUICE_SOFT_EXPORT int ibv_destroy_qp(ibv_qp* qp) {
  await_firmware(qp->context, &Settings::qp_command_time);
  const int code = errno_value([&] { await_answer(own(qp)); });
  return code != 0 ? code : destroy(qp);
}

// These must not reach the real library, which would take our objects for its own.
SLUICE_SOFT_EXPORT ibv_qp_ex* ibv_qp_to_qp_ex(ibv_qp* /*qp*/) { return unsupported(); }

SLUICE_SOFT_EXPORT ibv_ah* ibv_create_ah(ibv_pd* /*pd*/, ibv_ah_attr* /*attr*/) {
  return unsupported();
}

SLUICE_SOFT_EXPORT int ibv_query_qp_data_in_order(ibv_qp* /*qp*/, ibv_wr_opcode /*op*/,
                                                  std::uint32_t /*flags*/) {
  return 0;
}

SLUICE_SOFT_EXPORT int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  return await_event(own(context).host(), context->async_fd, [&] {
    const auto next = own(context).events().pop();
    if (!next) return false;
    if (next->subject != nullptr) ++next->subject->unacknowledged_events;
    *event = next->event;
    return true;
  });
}

SLUICE_SOFT_EXPORT void ibv_ack_async_event(ibv_async_event* event) {
  switch (event->event_type) {
    case IBV_EVENT_CQ_ERR:
      return acknowledge(event->element.cq, 1);
    case IBV_EVENT_SRQ_LIMIT_REACHED:
      return acknowledge(event->element.srq, 1);
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_QP_LAST_WQE_REACHED:
      return acknowledge(event->element.qp, 1);
    default:
      return;
  }
}
