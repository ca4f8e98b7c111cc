// The soft adapter in one thread, with a virtual clock.
//
// While a Simulation lives, ibv_get_device_list on its thread shows the selected host's devices.
// Nothing moves except in step(), and time passes only when told to. No call blocks: with no event
// queued, ibv_get_cq_event and ibv_get_async_event give EAGAIN. The same seed and the same calls
// give the same run. There is no rdma_cm here.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "soft/counts.hpp"

namespace sluice::soft {

enum class HostId : std::uint32_t {};

class Simulation {
 public:
  using Duration = std::chrono::nanoseconds;

  explicit Simulation(std::uint64_t seed = 1);
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;
  // Frees whatever is still open.
  ~Simulation();

  // Takes SLUICE_SOFT's syntax, with strict_fields on by default, and selects the new host. This
  // and the faults throw std::invalid_argument for a bad setting, or a device, port or QP that does
  // not exist.
  HostId add_host(std::string_view settings = "");
  // Matters only to ibv_get_device_list and sluice_soft_*. Objects know their host.
  void select(HostId host);

  [[nodiscard]] Duration now() const;
  // Moves the clock, and nothing else.
  void advance(Duration time);
  // One QP that is due moves some bytes or takes an acknowledgement. False if none is due.
  bool step();
  // Steps until nothing is due.
  void settle();
  // Settles, and lets the time pass from timer to timer.
  void run_for(Duration time);
  // When a step next has work, on the clock of now().
  [[nodiscard]] std::optional<Duration> next_due();
  // Nothing is due, and no timer runs.
  [[nodiscard]] bool quiet() { return !next_due(); }

  // The host falls silent. Its objects yield nothing more, but can still be destroyed.
  void kill(HostId host);
  // A fresh host at the same addresses, which reuses QP numbers and keys. Selects it.
  void restart(HostId host);
  // The host's cable drops everything, with no event.
  void cut(HostId host);
  void mend(HostId host);
  // The same for one port's.
  void set_cable(HostId host, bool whole, std::uint32_t device, std::uint32_t port);
  // Each way, for all traffic.
  void set_delay(Duration delay);
  void set_loss(double probability);
  // Longer ones are dropped, as by a switch whose MTU is less than that of the ports.
  void set_longest_message(std::optional<std::uint64_t> bytes);

  // See control.h.
  void set_port(HostId host, bool up, std::uint32_t device = 0, std::uint32_t port = 1);
  void move_gid(HostId host, std::uint32_t device = 0, std::uint32_t port = 1);
  void fail_qp(HostId host, std::uint32_t qp_num = 0);
  void stall(HostId host, std::uint32_t qp_num = 0);
  void repeat_sends(HostId host, int count);
  void fail_cqs(HostId host, std::uint32_t device = 0);
  void fail_device(HostId host, std::uint32_t device = 0);
  void set_device_present(HostId host, bool present, std::uint32_t device = 0);
  void fail_destroys(HostId host, bool failing);
  void fail_binds(HostId host, bool failing);

  // Since the host last started.
  [[nodiscard]] Counts counts(HostId host) const;
  [[nodiscard]] std::vector<std::uint32_t> connected_qps(HostId host) const;
  // Whether an unfinished WR, or a key with remote write access, covers any of these bytes.
  [[nodiscard]] bool can_touch(HostId host, const void* address, std::size_t length) const;

 private:
  struct World;
  std::unique_ptr<World> world_;
};

}  // namespace sluice::soft
