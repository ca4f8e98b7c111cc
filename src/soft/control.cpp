// What the adapter exports beyond verbs: faults and counts.
#include "soft/control.h"

#include "soft/api.hpp"
#include "soft/cm.hpp"

using namespace sluice::soft;

namespace {

int on_host(const auto& action) {
  return errno_value([&] {
    Host& host = configured_host();
    const std::scoped_lock lock(host);
    action(host);
  });
}

int on_each_id(const auto& visit) {
  if (!current_host().fabric().runs_by_itself()) return 0;  // A simulation has no rdma_cm.
  return errno_value([&] { Manager::Access()->each_id(visit); });
}

// A negative number becomes one that names nothing.
std::uint32_t number(int given) { return static_cast<std::uint32_t>(given); }

__attribute__((destructor)) void print_counts() {
  Host* const host = existing_host();
  if (host == nullptr || host->is_mine()) return;
  const std::scoped_lock lock(*host);
  if (!host->wants_stats()) return;
  const Counts counts = host->counts();
  std::string line = "pid=" + std::to_string(getpid());
  const auto add = [&](const char* name, std::uint64_t value) {
    line.append(" ").append(name).append("=").append(std::to_string(value));
  };
  add("posts", counts.posts);
  add("doorbells", counts.doorbells);
  add("refusals", counts.refusals);
  add("receive_posts", counts.receive_posts);
  add("completions", counts.completions);
  add("registrations", counts.registrations);
  add("binds", counts.binds);
  add("rnr_events", counts.rnr_events);
  add("ack_timeouts", counts.ack_timeouts);
  add("cq_overruns", counts.cq_overruns);
  add("bytes_moved", counts.bytes_moved);
  add("pinned_bytes", counts.pinned_bytes);
  add("live_objects", counts.contexts + counts.pds + counts.mrs + counts.windows + counts.channels +
                          counts.cqs + counts.srqs + counts.qps);
  complain(line);
}

}  // namespace

void sluice_soft_get_counts(sluice_soft_counts* counts) {
  *counts = {};
  on_host([&](Host& host) { *counts = host.counts().published(); });
}

int sluice_soft_inside() { return Inside::now() ? 1 : 0; }

int sluice_soft_set_port(int device, int port, int up) {
  return on_host([&](Host& host) { host.set_port(number(device), number(port), up != 0); });
}

int sluice_soft_move_gid(int device, int port) {
  return on_host([&](Host& host) { host.move_gid(number(device), number(port)); });
}

int sluice_soft_set_gid(int device, int port, int index, const std::uint8_t gid[16], int type,
                        std::uint32_t ifindex) {
  return on_host([&](Host& host) {
    host.change_gids(number(device), number(port), [&](GidTable& table) {
      if (gid == nullptr) return table.erase(number(index));
      Gid value{};
      std::copy_n(gid, value.size(), value.begin());
      table.set(number(index), value, number(type), ifindex);
    });
  });
}

int sluice_soft_change_address(int device, int port) {
  const int code = on_host([&](Host& host) { host.require_port(number(device), number(port)); });
  return code != 0
             ? code
             : on_each_id([&](CmId& id) { id.on_address_changed(number(device), number(port)); });
}

int sluice_soft_lose_neighbours() {
  return on_each_id([](CmId& id) { id.on_neighbour_lost(); });
}

int sluice_soft_rename_device(int device, const char* name) {
  return on_host([&](Host& host) { host.rename(number(device), name == nullptr ? "" : name); });
}

int sluice_soft_fail_qp(std::uint32_t qp_num) {
  return on_host([&](Host& host) { host.fail_qp(qp_num); });
}

int sluice_soft_stall_qp(std::uint32_t qp_num) {
  return on_host([&](Host& host) { host.stall_qp(qp_num); });
}

void sluice_soft_repeat_sends(int count) {
  on_host([&](Host& host) { host.faults().repeated_sends = {count}; });
}

int sluice_soft_fail_cqs(int device) {
  return on_host([&](Host& host) { host.fail_cqs(number(device)); });
}

int sluice_soft_fail_device(int device) {
  return on_host([&](Host& host) { host.fail_device(number(device)); });
}

int sluice_soft_set_device_present(int device, int present) {
  const int code = on_host([&](Host& host) { host.set_present(number(device), present != 0); });
  if (code != 0 || present != 0) return code;
  return on_each_id([&](CmId& id) { id.on_device_removed(number(device)); });
}

void sluice_soft_fail_destroys(int failing) {
  on_host([&](Host& host) { host.faults().destroys_fail = failing != 0; });
}

void sluice_soft_fail_binds(int failing) {
  on_host([&](Host& host) { host.faults().binds_fail = failing != 0; });
}

void sluice_soft_fail_rtr(int count) {
  on_host([&](Host& host) { host.faults().rtr_failures = {count}; });
}

void sluice_soft_fail_routes(int count) {
  on_host([&](Host& host) { host.faults().route_failures = {count}; });
}
