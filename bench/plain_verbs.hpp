// What the least program on plain verbs costs. Two processes call the same function together, and
// the client's result is the figure.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "cli/bmi.hpp"
#include "cli/units.hpp"
#include "test/soft/rig.hpp"

namespace sluice::bench {

using cli::Clock;
using cli::Role;
using soft::test::check;

inline constexpr std::uint64_t kRoundTrips = 512;
inline constexpr std::uint64_t kTransfers = 32;
inline constexpr std::uint32_t kTransferBytes = 256 * 1024;
inline constexpr std::uint32_t kSmallBytes = 8;
inline constexpr std::uint64_t kOpenTransfers = 8;

inline double latency_us(std::vector<cli::Duration> round_trips) {
  if (round_trips.empty()) return 0;
  std::ranges::sort(round_trips);
  return 1e6 * cli::to_seconds(round_trips[round_trips.size() / 2]) / 2;
}

inline double bandwidth_since(Clock::time_point start) {
  return kTransfers * kTransferBytes / cli::to_seconds(Clock::now() - start);
}

// How a connection posts its writes, and when its adapter sends them again.
struct Pacing {
  std::uint32_t write_bytes = kTransferBytes;
  std::optional<std::size_t> most_writes{};  // In flight. Each is then signalled.
  std::uint8_t ack_timeout = soft::test::Tuning{}.timeout;
};
// At most 128 KiB in flight, and 67 ms for an acknowledgement.
inline constexpr Pacing kSluicesOnSoftRoce{
    .write_bytes = 32 * 1024, .most_writes = 4, .ack_timeout = 14};

inline void connect_at_full_mtu(const soft::test::Node& node, const soft::test::Partner& other,
                                const Pacing& pacing = {}) {
  ibv_port_attr port{};
  check(ibv_query_port(node.context, node.port_number, &port) == 0, "ibv_query_port");
  other.connect(node, {.mtu = port.active_mtu, .timeout = pacing.ack_timeout});
}

// Every 16th is signalled.
inline unsigned inline_flags(std::uint64_t ordinal) {
  return IBV_SEND_INLINE | (ordinal % 16 == 0 ? unsigned{IBV_SEND_SIGNALED} : 0);
}

// A key other than 0 goes along as immediate data.
inline bool post_inline(ibv_qp& queue_pair, ibv_sge& message, std::uint64_t ordinal,
                        std::uint32_t key = 0) {
  ibv_send_wr request{};
  request.sg_list = &message;
  request.num_sge = 1;
  request.opcode = key == 0 ? IBV_WR_SEND : IBV_WR_SEND_WITH_IMM;
  request.imm_data = key;
  request.send_flags = inline_flags(ordinal);
  ibv_send_wr* refused = nullptr;
  return ibv_post_send(&queue_pair, &request, &refused) == 0;
}

// One connection, used as perftest uses it.
class PlainVerbs {
 public:
  PlainVerbs(const soft::test::Partner& other, Role role, const Pacing& pacing = {})
      : role_{role}, pacing_{pacing} {
    connect_at_full_mtu(node_, other, pacing);
    for (std::uint32_t i = 0; i < kReceives; ++i) receive();
    other.tell(soft::test::Target{memory_.address(), memory_.mr->rkey});
    target_ = other.hear<soft::test::Target>();
  }

  [[nodiscard]] bool is_on_soft_roce() const { return node_.is_rxe(); }

  double latency() {
    std::vector<cli::Duration> round_trips(kRoundTrips);
    if (role_ == Role::client) send();
    Clock::time_point start = Clock::now();
    for (cli::Duration& round_trip : round_trips) {
      await_message();
      if (role_ == Role::server || &round_trip != &round_trips.back()) send();
      receive();
      const Clock::time_point end = Clock::now();
      round_trip = end - std::exchange(start, end);
    }
    return latency_us(std::move(round_trips));
  }

  // A receiver that is to hear of its messages polls meanwhile, which perftest's does not.
  double bandwidth_to_poller() {
    const double figure = bandwidth();
    if (role_ == Role::client) {
      send();
    } else {
      await_message();
      receive();
    }
    return figure;
  }

  double bandwidth() {
    if (role_ == Role::server) return 0;
    const Clock::time_point start = Clock::now();
    for (std::uint64_t posted = 0, done = 0; done < kTransfers;) {
      if (posted < std::min(kTransfers, done + kOpenTransfers)) {
        node_.post(
            soft::test::Work::write(posted++, {memory_.whole()}, target_.address, target_.rkey));
      } else if (next_completion().opcode == IBV_WC_RDMA_WRITE) {
        ++done;
      }
    }
    return bandwidth_since(start);
  }

  // The steps that Sluice's protocol and promises ask of each transfer, and no others: an
  // announcement, a key for exactly its bytes, a grant, the write, a done message, the key's end
  // and a receipt.
  double rendezvous() {
    const Clock::time_point start = Clock::now();
    transfer(kTransfers, {.sends = kOpenTransfers, .grants = kOpenTransfers});
    return bandwidth_since(start);
  }

  // The same as OrangeFS reads: BMI_memalloc clears a flow's buffers, and the receiver grants one
  // ahead.
  double flows() {
    const Clock::time_point start = Clock::now();
    for (std::uint64_t flow = 0; flow < kTransfers / kOpenTransfers; ++flow) {
      if (role_ == Role::server) std::memset(flow_buffers_.data(), 0, flow_buffers_.size());
      transfer(kOpenTransfers, {.sends = kOpenTransfers, .grants = 2});
    }
    return bandwidth_since(start);
  }

  // The same as OrangeFS writes: the sender announces each transfer once the last is confirmed.
  double lone_transfers() {
    const Clock::time_point start = Clock::now();
    transfer(kTransfers, {.sends = 1, .grants = 1});
    return bandwidth_since(start);
  }

 private:
  using Work = soft::test::Work;

  static constexpr std::uint32_t kReceives = 32;
  static constexpr std::uint32_t kAnnouncement = 1;  // In place of a key.

  struct MostOpen {
    std::uint64_t sends;
    std::uint64_t grants;
  };
  struct Grant {
    std::uint32_t key;
    std::uint32_t written_bytes = 0;
  };

  void transfer(std::uint64_t count, MostOpen most) {
    role_ == Role::client ? grant_transfers(count, most.grants)
                          : write_transfers(count, most.sends);
  }

  void grant_transfers(std::uint64_t count, std::size_t most_open) {
    std::deque<ibv_mr*> keys;
    for (std::uint64_t announced = 0, done = 0; done < count;) {
      if (done + keys.size() < announced && keys.size() < most_open) {
        keys.push_back(ibv_reg_mr(node_.pd, memory_.mr->addr, kTransferBytes,
                                  IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
        check(keys.back() != nullptr, "ibv_reg_mr");
        send(keys.back()->rkey);
        continue;
      }
      if (await_message() == kAnnouncement) {
        ++announced;
      } else {
        check(!keys.empty(), "a done message's grant");  // Soft-RoCE can repeat a send.
        send();
        check(ibv_dereg_mr(keys.front()) == 0, "ibv_dereg_mr");
        keys.pop_front();
        ++done;
      }
      receive();
    }
  }

  // A write, its done message and any announcements that are due go out with one doorbell.
  void write_transfers(std::uint64_t count, std::uint64_t most_open) {
    for (std::uint64_t announced = 0, confirmed = 0; confirmed < count;) {
      std::vector<Work> chain = writes_due();
      for (; announced < std::min(count, confirmed + most_open); ++announced) {
        chain.push_back(message(kAnnouncement));
      }
      if (!chain.empty()) {
        check(soft::test::try_post(node_.qp, std::move(chain)).code == 0, "ibv_post_send");
      }
      std::array<ibv_wc, kReceives> batch;
      for (const ibv_wc& completion : await_completions(batch)) {
        if (completion.opcode == IBV_WC_RDMA_WRITE) --signalled_writes_;
        if (completion.opcode != IBV_WC_RECV) continue;
        receive();
        if (const std::uint32_t key = key_in(completion); key != 0) {
          grants_.push_back({key});
        } else {
          ++confirmed;
        }
      }
    }
  }
  std::vector<Work> writes_due() {
    std::vector<Work> chain;
    while (!grants_.empty() && signalled_writes_ < pacing_.most_writes.value_or(SIZE_MAX)) {
      auto& [key, written] = grants_.front();
      chain.push_back(Work::write(0, {memory_.piece(written, pacing_.write_bytes)},
                                  target_.address + written, key)
                          .flags(pacing_.most_writes ? unsigned{IBV_SEND_SIGNALED} : 0));
      if (pacing_.most_writes) ++signalled_writes_;
      written += pacing_.write_bytes;
      if (written < kTransferBytes) continue;
      chain.push_back(message(0));
      grants_.pop_front();
    }
    return chain;
  }
  Work message(std::uint32_t key) {
    return Work::send(0, {small_})
        .opcode(key == 0 ? IBV_WR_SEND : IBV_WR_SEND_WITH_IMM, key)
        .flags(inline_flags(++sends_));
  }

  void send(std::uint32_t key = 0) {
    check(post_inline(*node_.qp, small_, ++sends_, key), "ibv_post_send");
  }
  void receive() {
    ibv_recv_wr request{0, nullptr, &small_, 1};
    ibv_recv_wr* refused = nullptr;
    check(ibv_post_recv(node_.qp, &request, &refused) == 0, "ibv_post_recv");
  }
  static std::uint32_t key_in(const ibv_wc& message) {
    return (message.wc_flags & IBV_WC_WITH_IMM) != 0 ? message.imm_data : 0;
  }
  // Returns the key that came with it, or 0.
  std::uint32_t await_message() {
    for (;;) {
      const ibv_wc completion = next_completion();
      if (completion.opcode == IBV_WC_RECV) return key_in(completion);
    }
  }
  [[nodiscard]] ibv_wc next_completion() const {
    ibv_wc completion{};
    return await_completions({&completion, 1}).front();
  }
  [[nodiscard]] std::span<ibv_wc> await_completions(std::span<ibv_wc> room) const {
    int count = 0;
    while (count == 0) count = ibv_poll_cq(node_.cq, static_cast<int>(room.size()), room.data());
    check(count > 0, "ibv_poll_cq");
    const std::span taken = room.first(static_cast<std::size_t>(count));
    for (const ibv_wc& each : taken) check(each.status == IBV_WC_SUCCESS, "a completion");
    return taken;
  }

  Role role_;
  Pacing pacing_;
  soft::test::Node node_{{.cap = {64, kReceives, 1, 1, 48}}};
  soft::test::Buffer& memory_ = node_.buffer(soft::test::pattern(kTransferBytes));
  ibv_sge small_ = memory_.piece(0, kSmallBytes);
  soft::test::Target target_{};
  std::vector<std::byte> flow_buffers_ = std::vector<std::byte>(kOpenTransfers * kTransferBytes);
  std::uint64_t sends_ = 0;
  std::deque<Grant> grants_;
  std::size_t signalled_writes_ = 0;  // Whose completions have not been polled.
};

}  // namespace sluice::bench
