/* Faults and counts of the soft adapter, for the calling process's devices.
 *
 * A program that may also run on real verbs should look these up with dlsym. Devices count from 0
 * and ports from 1. Each call that returns int gives 0, or EINVAL if there is no such thing. */
#ifndef SLUICE_SOFT_CONTROL_H
#define SLUICE_SOFT_CONTROL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct sluice_soft_counts {
  /* Alive now. */
  uint64_t contexts, pds, mrs, windows, channels, cqs, srqs, qps;
  uint64_t pinned_bytes;
  /* Since the process began. */
  uint64_t posts;         /* send WRs accepted */
  uint64_t doorbells;     /* ibv_post_send calls that accepted a WR */
  uint64_t refusals;      /* ibv_post_send calls that refused a WR */
  uint64_t receive_posts; /* receive WRs accepted */
  uint64_t completions;   /* CQEs written */
  uint64_t registrations; /* successful ibv_reg_mr calls */
  uint64_t binds;         /* memory windows bound */
  uint64_t rnr_events;    /* sends that found no receive posted */
  uint64_t ack_timeouts;  /* packets that got no answer */
  uint64_t cq_overruns;
  uint64_t bytes_moved;
};

void sluice_soft_get_counts(struct sluice_soft_counts* counts);
/* Nonzero while the calling thread is inside the adapter, or is the adapter's own. It allocates
 * nothing, so a replaced operator new can ask. */
int sluice_soft_inside(void);

int sluice_soft_set_port(int device, int port, int up);
/* Moves the port's IPv4 GIDs to other indices. */
int sluice_soft_move_gid(int device, int port);
/* Fills a slot of the GID table, or empties it if gid is null. The type is an ibv_gid_type. */
int sluice_soft_set_gid(int device, int port, int index, const uint8_t gid[16], int type,
                        uint32_t ifindex);
/* Raises RDMA_CM_EVENT_ADDR_CHANGE on the port's ids. A listener among them hears no more. */
int sluice_soft_change_address(int device, int port);
/* Raises RDMA_CM_EVENT_UNREACHABLE on each connector's id, as when ARP fails. They stay connected.
 */
int sluice_soft_lose_neighbours(void);
/* Later device lists show the new name. Open contexts keep the old one. */
int sluice_soft_rename_device(int device, const char* name);
/* A qp_num of 0 means every connected QP. */
int sluice_soft_fail_qp(uint32_t qp_num);
/* The QP stays in RTS and answers its peer, but sends and completes nothing more until it fails. */
int sluice_soft_stall_qp(uint32_t qp_num);
/* The next so many sends each arrive twice, as they can on Soft-RoCE. */
void sluice_soft_repeat_sends(int count);
int sluice_soft_fail_cqs(int device);
/* Open contexts die; the device can be opened again at once. */
int sluice_soft_fail_device(int device);
int sluice_soft_set_device_present(int device, int present);
/* While set, destroy calls give EIO and leave the object alive until its context is closed. */
void sluice_soft_fail_destroys(int failing);
void sluice_soft_fail_binds(int failing);
/* The next so many moves to RTR give ETIMEDOUT, as when a neighbour is not resolved. */
void sluice_soft_fail_rtr(int count);
/* The next so many rdma_resolve_route calls end in RDMA_CM_EVENT_ROUTE_ERROR with -ETIMEDOUT. */
void sluice_soft_fail_routes(int count);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
