// One process's adapters, or one simulated machine's: devices, contexts, pending work and faults.
#pragma once

#include <pthread.h>

#include <array>
#include <functional>
#include <list>
#include <mutex>
#include <string>

#include "soft/context.hpp"
#include "soft/counts.hpp"
#include "soft/entries.hpp"

namespace sluice::soft {

// Guards all that a host keeps to itself. No other process ever takes it.
class HostLock {
 public:
  void lock() {
    if (!mutex_.try_lock()) {
      ++waiters_;
      mutex_.lock();
      --waiters_;
    }
    holder_.store(pthread_self(), std::memory_order_relaxed);
  }
  void unlock() {
    holder_.store({}, std::memory_order_relaxed);
    mutex_.unlock();
  }
  [[nodiscard]] bool is_wanted() const { return waiters_ > 0; }
  [[nodiscard]] bool is_mine() const { return holder_ == pthread_self(); }

 private:
  std::mutex mutex_;
  std::atomic<int> waiters_ = 0;
  std::atomic<pthread_t> holder_{};
};

using QpList = boost::intrusive::list<Qp, boost::intrusive::constant_time_size<false>>;

class Host : public HostLock {
 public:
  // A fault that strikes so many more times.
  struct Countdown {
    bool strikes() { return left > 0 && left-- > 0; }

    int left = 0;
  };
  struct Faults {
    bool destroys_fail = false;
    bool binds_fail = false;
    Countdown rtr_failures;
    Countdown route_failures;
    Countdown repeated_sends;
  };

  Host(Fabric& fabric, std::uint32_t number);

  // Devices from earlier settings stay valid, and so does all that was made on them.
  void configure(std::string_view text);
  [[nodiscard]] std::vector<Device*> devices() const;
  [[nodiscard]] bool wants_stats() const { return wants_stats_; }
  Context& open(Device& device);
  void close(Context& context);

  [[nodiscard]] Fabric& fabric() const { return fabric_; }
  Entries<Key>& keys() { return keys_; }
  std::uint32_t next_serial() { return ++serial_; }
  // Gives the QP its number.
  std::uint32_t enrol(Qp& qp);
  void strike_off(const Qp& qp);
  [[nodiscard]] Qp* find_qp(std::uint32_t qp_num) const;
  std::atomic<Offset>& inbox_of(const Qp& qp) { return inboxes_[qp_index(qp.qp_num)]; }

  // Call after anything that may have changed when the QP is due.
  void schedule(Qp& qp);
  // The QPs that are due. `now` is not the time unless a timer was running.
  QpList& ready(Time& now);
  [[nodiscard]] Time next_due() const { return ready_.empty() ? next_timer_ : Time::zero(); }
  // Turns arrivals into completions.
  void collect();
  // Does a bounded amount of whatever is due.
  void progress();
  // Rises whenever the host has had work.
  [[nodiscard]] std::uint64_t activity() const { return activity_; }

  [[nodiscard]] std::uint16_t port_id(std::uint32_t device, std::uint32_t port) const {
    return static_cast<std::uint16_t>(number_ * kPortsPerHost + device * kMaxPorts + port - 1);
  }
  [[nodiscard]] bool is_up(std::uint16_t port_id) const {
    return (fabric_.board().ports_down & port_bit(port_id)) == 0;
  }
  // Until when a port with a rate is sending what it has been given.
  Time& busy_until(std::uint16_t port_id) { return busy_until_.at(port_id % kPortsPerHost); }
  [[nodiscard]] std::optional<std::uint16_t> port_with(const Address& address) const;
  void require_port(std::uint32_t device, std::uint32_t port) const;

  // Faults. Each throws if there is no such device, port or QP.
  Faults& faults() { return faults_; }
  void set_port(std::uint32_t device, std::uint32_t port, bool up);
  void move_gid(std::uint32_t device, std::uint32_t port);
  void change_gids(std::uint32_t device, std::uint32_t port,
                   const std::function<void(GidTable&)>& change);
  void rename(std::uint32_t device, std::string_view name);
  void fail_qp(std::uint32_t qp_num) { on_qps(qp_num, &Qp::fail); }
  void stall_qp(std::uint32_t qp_num) { on_qps(qp_num, &Qp::stall); }
  void fail_cqs(std::uint32_t device);
  void fail_device(std::uint32_t device, Context::Health health = Context::Health::failed);
  void set_present(std::uint32_t device, bool present);
  void power_off();
  void note_unmapped(Range range);

  Counts& totals() { return totals_; }
  Counts counts();
  bool can_touch(Range range);
  std::vector<std::uint32_t> connected_qps();

 private:
  void on_device(std::uint32_t device, const auto& visit);
  void on_qps(std::uint32_t qp_num, void (Qp::*fault)());
  void raise_on_port(std::uint32_t device, std::uint32_t port, ibv_event_type event);

  Fabric& fabric_;
  std::uint32_t number_;
  std::optional<std::string> configured_;
  std::map<std::string, std::list<Device>, std::less<>> known_devices_;
  std::list<Device> renamed_devices_;
  std::vector<Device*> devices_;
  std::uint32_t removed_ = 0;  // A bit for each device.
  bool powered_ = true;
  bool wants_stats_ = false;
  Faults faults_;
  std::array<Time, kPortsPerHost> busy_until_{};
  Counts totals_{};
  std::uint32_t serial_ = 0;
  std::uint64_t activity_ = 0;

  Entries<Key> keys_;
  Entries<std::atomic<Offset>> inboxes_;
  std::vector<Qp*> qps_;
  QpList ready_;
  QpList waiting_;
  Time next_timer_ = kNever;
  std::list<Context> contexts_;
};

// The host whose devices the calling thread sees: the simulation's choice, or else the process.
Host& current_host();
// The same, but null if the process has not used the adapter yet.
Host* existing_host();
// Null gives the thread back to the process.
void show_host(Host* simulated);

}  // namespace sluice::soft
