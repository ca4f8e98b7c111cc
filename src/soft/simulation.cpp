#include "soft/simulation.hpp"

#include <cstring>
#include <stdexcept>

#include "soft/host.hpp"

namespace sluice::soft {
namespace {

// SplitMix64, since the standard distributions differ between libraries.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t below(std::uint64_t bound) {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return (z ^ z >> 31) % bound;
  }
  bool chance(double probability) {
    constexpr std::uint64_t kGrain = 1U << 30;
    return probability > 0 && static_cast<double>(below(kGrain)) < probability * kGrain;
  }

 private:
  std::uint64_t state_;
};

class Machine;

struct Network {
  Random random;
  Time now{};
  Duration delay{};
  double loss = 0;
  std::optional<std::uint64_t> longest_message{};
  std::vector<std::shared_ptr<Machine>> machines{};
};

// One life of a host.
class Life final : public Fabric {
 public:
  Life(Network& network, std::uint32_t number) : network_(network), host_(*this, number) {}

  Host& host() { return host_; }

  [[nodiscard]] Board& board() const override { return board_; }
  [[nodiscard]] Base base() const override { return {}; }
  Offset allocate(std::size_t bytes) override {
    return address_of(std::memset(operator new(bytes), 0, bytes));
  }
  void release(Offset offset, std::size_t /*bytes*/) override {
    operator delete(pointer_to(offset));
  }

  void attach() override {}
  void detach() override {}
  [[nodiscard]] std::uint32_t first_qp_num() const override { return 0; }
  std::uint16_t locate(const Address& address) override;
  std::shared_ptr<Peer> find(const Path& path) override;

  [[nodiscard]] Time now() const override { return network_.now; }
  [[nodiscard]] Time arrival_time() const override {
    return network_.delay == Duration::zero() ? Time::zero() : network_.now + network_.delay;
  }
  bool carries(const Path& path, std::uint64_t message_bytes) override;
  void ring(bool /*urgent*/) override {}
  [[nodiscard]] bool runs_by_itself() const override { return false; }

  bool pin(Range /*pages*/, bool /*writable*/) override { return true; }
  void note_unmapped(Range range) override;
  void evict_from_memory(Range /*range*/) override {}
  bool evict_from_qp(std::uint32_t /*qp_index*/) override { return true; }

 private:
  Network& network_;
  mutable Board board_{};
  Host host_;
};

// A place on the network. Packets reach whichever life is there now.
class Machine final : public Peer {
 public:
  Machine(Life& first, std::string_view text) : life(&first), settings(text) {}

  [[nodiscard]] Board& board() const override { return life->board(); }
  [[nodiscard]] Base base() const override { return {}; }
  [[nodiscard]] bool alive() const override { return true; }  // A dead one has no inboxes.
  bool enter(std::uint32_t /*qp_index*/) override { return true; }
  void leave() override {}
  void ring(bool /*urgent*/) override {}
  void aim(std::span<const iovec> remote) override {
    targets_.assign(remote.begin(), remote.end());
  }

  Copied copy(Direction direction, std::span<const iovec> local) override {
    auto target = targets_.begin();
    for (iovec piece : local) {
      while (piece.iov_len > 0) {
        const std::size_t bytes = std::min(piece.iov_len, target->iov_len);
        void* const here = consume(piece, bytes);
        void* const there = consume(*target, bytes);
        const bool outward = direction == Direction::to_peer;
        std::memmove(outward ? there : here, outward ? here : there, bytes);
        if (target->iov_len == 0) ++target;
      }
    }
    return Copied::all;
  }

  Life* life;
  std::string settings;
  bool cut = false;
  std::uint32_t cut_ports = 0;

 private:
  static void* consume(iovec& piece, std::size_t bytes) {
    piece.iov_len -= bytes;
    return std::exchange(piece.iov_base, static_cast<std::byte*>(piece.iov_base) + bytes);
  }

  std::vector<iovec> targets_;
};

std::uint16_t Life::locate(const Address& address) {
  for (const auto& machine : network_.machines) {
    if (const auto port_id = machine->life->host().port_with(address)) return *port_id;
  }
  return kMaxHosts * kPortsPerHost;  // Of no host.
}

std::shared_ptr<Peer> Life::find(const Path& path) {
  const std::uint32_t number = host_of(path.remote_port);
  return number < network_.machines.size() ? network_.machines[number] : nullptr;
}

void Life::note_unmapped(Range range) {
  for (const auto& machine : network_.machines) machine->life->host().note_unmapped(range);
}

bool Life::carries(const Path& path, std::uint64_t message_bytes) {
  if (network_.longest_message && message_bytes > *network_.longest_message) return false;
  const auto passes = [&](std::uint16_t port_id) {
    const std::uint32_t number = host_of(port_id);
    if (number >= network_.machines.size()) return false;
    const Machine& machine = *network_.machines[number];
    return !machine.cut && (machine.cut_ports & port_bit(port_id)) == 0 &&
           machine.life->host().is_up(port_id);
  };
  return passes(path.local_port) && passes(path.remote_port) &&
         !network_.random.chance(network_.loss);
}

}  // namespace

struct Simulation::World : Network {
  explicit World(std::uint64_t seed) : Network{.random = Random(seed)} {}

  Machine& machine(HostId id) { return *machines.at(static_cast<std::size_t>(id)); }
  Host& host(HostId id) { return machine(id).life->host(); }

  Life& begin_life(HostId id, std::string_view settings) {
    Life& life = lives.emplace_back(*this, static_cast<std::uint32_t>(id));
    life.host().configure("strict_fields=1," + std::string(settings));
    return life;
  }

  void inject(HostId id, const auto& fault) {
    if (errno_value([&] { fault(host(id)); }) != 0) {
      throw std::invalid_argument("the host has no such device, port or QP");
    }
  }

  // Sizes of every magnitude, so that short and long messages are both seen half done.
  std::uint64_t packet_bytes() { return 1 + random.below(std::uint64_t{16} << random.below(19)); }

  std::list<Life> lives;
  std::vector<Qp*> due;
  Life unplugged{*this, 0};  // Shown until there is a host.
};

Simulation::Simulation(std::uint64_t seed) : world_(std::make_unique<World>(seed)) {
  show_host(&world_->unplugged.host());
}

Simulation::~Simulation() { show_host(nullptr); }

HostId Simulation::add_host(std::string_view settings) {
  const Inside inside;
  if (world_->machines.size() == kMaxHosts) throw std::invalid_argument("too many hosts");
  const auto id = static_cast<HostId>(world_->machines.size());
  world_->machines.push_back(std::make_shared<Machine>(world_->begin_life(id, settings), settings));
  select(id);
  return id;
}

void Simulation::select(HostId host) { show_host(&world_->host(host)); }

Duration Simulation::now() const { return world_->now; }
void Simulation::advance(Duration time) { world_->now += time; }

bool Simulation::step() {
  const Inside inside;
  World& world = *world_;
  world.due.clear();
  for (const auto& machine : world.machines) {
    for (Qp& qp : machine->life->host().ready(world.now)) world.due.push_back(&qp);
  }
  if (world.due.empty()) return false;

  Qp& qp = *world.due[world.random.below(world.due.size())];
  const std::uint64_t bytes = world.packet_bytes();
  qp.step(world.now, bytes, world.random.below(2) == 0);
  qp.host().schedule(qp);
  if (const std::uint32_t far = host_of(qp.path().remote_port); far < world.machines.size()) {
    world.host(HostId{far}).collect();
  }
  return true;
}

void Simulation::settle() {
  while (step()) {
  }
}

void Simulation::run_for(Duration time) {
  const Time end = now() + time;
  for (settle(); now() < end; settle()) world_->now = std::min(end, next_due().value_or(end));
}

std::optional<Duration> Simulation::next_due() {
  Time first = kNever;
  for (const auto& machine : world_->machines) {
    Host& host = machine->life->host();
    host.ready(world_->now);
    first = std::min(first, host.next_due());
  }
  return first == kNever ? std::nullopt : std::optional(std::max(first, now()));
}

void Simulation::kill(HostId host) {
  const Inside inside;
  world_->host(host).power_off();
}

void Simulation::restart(HostId host) {
  const Inside inside;
  kill(host);
  Machine& machine = world_->machine(host);
  machine.life = &world_->begin_life(host, machine.settings);
  select(host);
}

void Simulation::cut(HostId host) { world_->machine(host).cut = true; }
void Simulation::mend(HostId host) { world_->machine(host).cut = false; }

void Simulation::set_cable(HostId host, bool whole, std::uint32_t device, std::uint32_t port) {
  const std::uint32_t bit = port_bit(world_->host(host).port_id(device, port));
  std::uint32_t& cut_ports = world_->machine(host).cut_ports;
  cut_ports = whole ? cut_ports & ~bit : cut_ports | bit;
}

void Simulation::set_delay(Duration delay) { world_->delay = delay; }
void Simulation::set_loss(double probability) { world_->loss = probability; }

void Simulation::set_longest_message(std::optional<std::uint64_t> bytes) {
  world_->longest_message = bytes;
}

void Simulation::set_port(HostId host, bool up, std::uint32_t device, std::uint32_t port) {
  world_->inject(host, [&](Host& target) { target.set_port(device, port, up); });
}

void Simulation::move_gid(HostId host, std::uint32_t device, std::uint32_t port) {
  world_->inject(host, [&](Host& target) { target.move_gid(device, port); });
}

void Simulation::fail_qp(HostId host, std::uint32_t qp_num) {
  world_->inject(host, [&](Host& target) { target.fail_qp(qp_num); });
}

void Simulation::stall(HostId host, std::uint32_t qp_num) {
  world_->inject(host, [&](Host& target) { target.stall_qp(qp_num); });
}

void Simulation::repeat_sends(HostId host, int count) {
  world_->host(host).faults().repeated_sends = {count};
}

void Simulation::fail_cqs(HostId host, std::uint32_t device) {
  world_->inject(host, [&](Host& target) { target.fail_cqs(device); });
}

void Simulation::fail_device(HostId host, std::uint32_t device) {
  world_->inject(host, [&](Host& target) { target.fail_device(device); });
}

void Simulation::set_device_present(HostId host, bool present, std::uint32_t device) {
  world_->inject(host, [&](Host& target) { target.set_present(device, present); });
}

void Simulation::fail_destroys(HostId host, bool failing) {
  world_->host(host).faults().destroys_fail = failing;
}

void Simulation::fail_binds(HostId host, bool failing) {
  world_->host(host).faults().binds_fail = failing;
}

Counts Simulation::counts(HostId host) const {
  const Inside inside;
  return world_->host(host).counts();
}

std::vector<std::uint32_t> Simulation::connected_qps(HostId host) const {
  const Inside inside;
  return world_->host(host).connected_qps();
}

bool Simulation::can_touch(HostId host, const void* address, std::size_t length) const {
  return world_->host(host).can_touch({address_of(address), length});
}

}  // namespace sluice::soft
