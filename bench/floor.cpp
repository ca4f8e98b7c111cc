// What the least program on plain verbs costs, so that BMI's figures have a floor to stand beside.
//
//   race ADDRESS ROUNDS   two processes use verbs and BMI in turns of a fraction of a second, which
//                         a drift in the machine's speed hardly parts; prints each turn's figure
//   nap                   only polls a completion queue and sleeps on it for 10 ms, until killed
#include <fmt/format.h>
#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <deque>
#include <mutex>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "base/uncancellable.hpp"
#include "cli/failure.hpp"
#include "cli/perf/exercise.hpp"
#include "test/soft/rig.hpp"

namespace sluice::bench {
namespace {

using cli::Clock;
using cli::Role;
using cli::perf::Case;
using soft::test::check;

constexpr std::uint64_t kRoundTrips = 512;
constexpr std::uint64_t kTransfers = 32;
constexpr std::uint32_t kTransferBytes = 256 * 1024;
constexpr std::uint32_t kSmallBytes = 8;
constexpr std::uint32_t kHeaderBytes = 16;
constexpr std::uint64_t kOpenTransfers = 8;
constexpr std::uint32_t kReceives = 32;
constexpr int kIdleMs = 10;

double latency_us(std::vector<cli::Duration> round_trips) {
  if (round_trips.empty()) return 0;
  std::ranges::sort(round_trips);
  return 1e6 * cli::to_seconds(round_trips[round_trips.size() / 2]) / 2;
}

double bandwidth_since(Clock::time_point start) {
  return kTransfers * kTransferBytes / cli::to_seconds(Clock::now() - start);
}

// One connection, used as perftest uses it.
class Verbs {
 public:
  Verbs(const soft::test::Child& other, Role role) : role_{role} {
    ibv_port_attr port{};
    check(ibv_query_port(node_.context, node_.port_number, &port) == 0, "ibv_query_port");
    other.connect(node_, {.mtu = port.active_mtu});
    for (std::uint32_t i = 0; i < kReceives; ++i) receive();
    other.tell(soft::test::Target{memory_.address(), memory_.mr->rkey});
    target_ = other.hear<soft::test::Target>();
  }

  double latency() {
    return ping_pong([&] { send(); }, [&] { await_message(); }, [&] { receive(); });
  }

  // With what any BMI method must add: three calls that each take a lock, a test that is safe to
  // cancel, the header and two copies. It matches nothing, and keeps no account.
  double latency_of_least_method() {
    const auto await_report = [&] {
      while (!test()) {
      }
    };
    return ping_pong([&] { post_send(); }, await_report, [&] { post_receive(); });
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

  // The steps that Sluice's promises ask of each transfer, and no others: a key for exactly its
  // bytes, a grant, the write, a done message, the key's end and a receipt.
  double rendezvous() {
    const Clock::time_point start = Clock::now();
    role_ == Role::client ? grant_transfers(kTransfers, kOpenTransfers)
                          : write_transfers(kTransfers);
    return bandwidth_since(start);
  }

  // The same as OrangeFS reads: BMI_memalloc clears a flow's buffers, one message announces them,
  // and the receiver takes one at a time.
  double flows() {
    const Clock::time_point start = Clock::now();
    for (std::uint64_t flow = 0; flow < kTransfers / kOpenTransfers; ++flow) {
      if (role_ == Role::client) {
        await_message();
        receive();
        grant_transfers(kOpenTransfers, 1);
      } else {
        std::memset(flow_buffers_.data(), 0, flow_buffers_.size());
        send();
        write_transfers(kOpenTransfers);
      }
    }
    return bandwidth_since(start);
  }

 private:
  double ping_pong(auto&& send_one, auto&& await_one, auto&& receive_one) const {
    std::vector<cli::Duration> round_trips(kRoundTrips);
    if (role_ == Role::client) send_one();
    Clock::time_point start = Clock::now();
    for (cli::Duration& round_trip : round_trips) {
      await_one();
      if (role_ == Role::server || &round_trip != &round_trips.back()) send_one();
      receive_one();
      const Clock::time_point end = Clock::now();
      round_trip = end - std::exchange(start, end);
    }
    return latency_us(std::move(round_trips));
  }

  [[gnu::noinline]] void post_send() {
    const std::scoped_lock lock{mutex_};
    std::memcpy(payload_of_small(), message_.data(), message_bytes_);
    small_.length = kHeaderBytes + kSmallBytes;
    send();
    small_.length = kSmallBytes;
  }
  [[gnu::noinline]] bool test() {
    pthread_testcancel();
    const Uncancellable uncancellable;
    const std::scoped_lock lock{mutex_};
    ibv_wc completion{};
    if (ibv_poll_cq(node_.cq, 1, &completion) != 1) return false;
    check(completion.status == IBV_WC_SUCCESS, "ibv_poll_cq");
    if (completion.opcode != IBV_WC_RECV) return false;
    std::memcpy(message_.data(), payload_of_small(), message_bytes_);
    return true;
  }
  [[gnu::noinline]] void post_receive() {
    const std::scoped_lock lock{mutex_};
    receive();
  }
  [[nodiscard]] std::byte* payload_of_small() const {
    return static_cast<std::byte*>(memory_.mr->addr) + kHeaderBytes;
  }

  void grant_transfers(std::uint64_t count, std::size_t open) {
    std::deque<ibv_mr*> keys;
    for (std::uint64_t granted = 0, done = 0; done < count;) {
      if (granted < count && keys.size() < open) {
        keys.push_back(ibv_reg_mr(node_.pd, memory_.mr->addr, kTransferBytes,
                                  IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
        check(keys.back() != nullptr, "ibv_reg_mr");
        send(keys.back()->rkey);
        ++granted;
        continue;
      }
      await_message();
      send();
      receive();
      check(ibv_dereg_mr(keys.front()) == 0, "ibv_dereg_mr");
      keys.pop_front();
      ++done;
    }
  }

  void write_transfers(std::uint64_t count) {
    for (std::uint64_t messages = 0; messages < 2 * count; ++messages) {
      const std::uint32_t key = await_message();
      receive();
      if (key == 0) continue;  // A receipt.
      node_.post(soft::test::Work::write(0, {memory_.whole()}, target_.address, key));
      send();
    }
  }

  void send(std::uint32_t key = 0) {
    ibv_send_wr request{};
    request.sg_list = &small_;
    request.num_sge = 1;
    request.opcode = key == 0 ? IBV_WR_SEND : IBV_WR_SEND_WITH_IMM;
    request.imm_data = key;
    request.send_flags = IBV_SEND_INLINE | (++sends_ % 16 == 0 ? unsigned{IBV_SEND_SIGNALED} : 0);
    ibv_send_wr* refused = nullptr;
    check(ibv_post_send(node_.qp, &request, &refused) == 0, "ibv_post_send");
  }
  void receive() {
    ibv_recv_wr request{0, nullptr, &room_, 1};
    ibv_recv_wr* refused = nullptr;
    check(ibv_post_recv(node_.qp, &request, &refused) == 0, "ibv_post_recv");
  }
  // Returns the key that came with it, or 0.
  std::uint32_t await_message() {
    for (;;) {
      const ibv_wc completion = next_completion();
      if (completion.opcode != IBV_WC_RECV) continue;
      return (completion.wc_flags & IBV_WC_WITH_IMM) != 0 ? completion.imm_data : 0;
    }
  }
  [[nodiscard]] ibv_wc next_completion() const {
    ibv_wc completion{};
    int count = 0;
    while (count == 0) count = ibv_poll_cq(node_.cq, 1, &completion);
    check(count == 1 && completion.status == IBV_WC_SUCCESS, "ibv_poll_cq");
    return completion;
  }

  Role role_;
  soft::test::Node node_{{.cap = {64, kReceives, 1, 1, 48}}};
  soft::test::Buffer& memory_ = node_.buffer(soft::test::pattern(kTransferBytes));
  ibv_sge small_ = memory_.piece(0, kSmallBytes);
  ibv_sge room_ = memory_.piece(0, kHeaderBytes + kSmallBytes);
  soft::test::Target target_{};
  std::mutex mutex_;
  std::array<std::byte, kSmallBytes> message_{};
  std::size_t message_bytes_ = kSmallBytes;  // A method cannot know it beforehand.
  std::vector<std::byte> flow_buffers_ = std::vector<std::byte>(kOpenTransfers * kTransferBytes);
  std::uint64_t sends_ = 0;
};

// The exercises of `sluice perf`.
class Bmi {
 public:
  Bmi(const soft::test::Child& other, Role role, const std::string& address)
      : role_{role}, session_{role, address} {
    other.tell(true);
    check(other.hear<bool>(), "the other's start");
    if (role == Role::client) {
      cli::perf::Channel channel{context_, peer_, kIdleMs};
      channel.send_unexpected(note_);
      channel.finish_sends();
      return;
    }
    BMI_unexpected_info greeting{};
    for (int count = 0; count == 0;) {
      cli::check_bmi(BMI_testunexpected(1, &count, &greeting, kIdleMs), "BMI_testunexpected");
    }
    peer_ = greeting.addr;
    BMI_unexpected_free(peer_, greeting.buffer);
  }

  // A short run first brings back the pools, which may have been trimmed since the last turn.
  double measure(Case which, int idle_ms) {
    run(which, idle_ms, kOpenTransfers);
    return run(which, idle_ms, which == Case::latency ? kRoundTrips : kTransfers);
  }

 private:
  double run(Case which, int idle_ms, std::uint64_t iterations) {
    const bool small = which == Case::latency;
    cli::perf::Trial trial = cli::perf::standard_trial(which, small ? kSmallBytes : kTransferBytes);
    trial.iterations = iterations;
    cli::perf::Channel channel{context_, peer_, idle_ms};
    cli::perf::Exercise exercise{session_, channel, trial, role_};
    if (role_ == Role::server) channel.send_note(note_);
    channel.receive_note(note_);
    const Clock::time_point start = Clock::now();
    if (role_ == Role::client) channel.send_note(note_);
    exercise.run();
    const double figure = small ? latency_us(exercise.take_round_trips()) : bandwidth_since(start);
    // The stock method moves nothing between calls, so neither end leaves before the other is done.
    role_ == Role::server ? channel.send_note(note_) : channel.receive_note(note_);
    return figure;
  }

  Role role_;
  cli::Session session_;
  cli::Context context_;
  BMI_addr_t peer_ = session_.server();
  cli::perf::Buffer note_{session_, BMI_PRE_ALLOC, kSmallBytes};
};

void take_turns(const soft::test::Child& other, Role role, const std::string& address, int rounds) {
  Verbs verbs{other, role};
  Bmi bmi{other, role, address};
  const auto turn = [&](const char* name, auto&& measure) {
    other.tell(true);
    check(other.hear<bool>(), "the other's turn");
    const double figure = measure();
    if (role == Role::client) fmt::print("{}\t{}\n", name, figure);
  };
  for (int round = 0; round < rounds; ++round) {
    turn("latency", [&] { return bmi.measure(Case::latency, 0); });
    turn("raw latency", [&] { return verbs.latency(); });
    turn("latency of the least method", [&] { return verbs.latency_of_least_method(); });
    turn("latency, waiting", [&] { return bmi.measure(Case::latency, kIdleMs); });
    turn("bandwidth", [&] { return bmi.measure(Case::bandwidth, 0); });
    turn("raw bandwidth", [&] { return verbs.bandwidth(); });
    turn("plain writes to a receiver that polls", [&] { return verbs.bandwidth_to_poller(); });
    turn("plain rendezvous", [&] { return verbs.rendezvous(); });
    turn("plain read flow", [&] { return verbs.flows(); });
    turn("read, waiting", [&] { return bmi.measure(Case::read, kIdleMs); });
    turn("read", [&] { return bmi.measure(Case::read, 0); });
  }
}

[[noreturn]] void nap() {
  const soft::test::Node node;
  check(ibv_req_notify_cq(node.cq, 0) == 0, "ibv_req_notify_cq");
  const ReadySet events = ReadySet::create().value();
  check(events.add(node.channel->fd).has_value(), "epoll_ctl");
  for (epoll_event event{};;)
    check(!node.poll() && epoll_wait(events.descriptor(), &event, 1, kIdleMs) == 0, "a nap");
}

}  // namespace
}  // namespace sluice::bench

int main(int count, char** given) try {
  using namespace sluice;
  const std::vector<std::string> words{given + 1, given + count};
  if (words.size() == 1 && words[0] == "nap") bench::nap();
  if (words.size() != 3 || words[0] != "race") {
    throw cli::Failure("usage: floor race ADDRESS ROUNDS, or floor nap");
  }
  const int rounds = std::stoi(words[2]);
  const soft::test::Child server{[&](const soft::test::Child& client) {
    bench::take_turns(client, cli::Role::server, words[1], rounds);
  }};
  bench::take_turns(server, cli::Role::client, words[1], rounds);
} catch (const std::exception& thrown) {
  static_cast<void>(std::fprintf(stderr, "floor: %s\n", thrown.what()));
  return 1;
}
