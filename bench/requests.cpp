// Small requests, by callers that wait as OrangeFS does. Each role goes on until it is killed.
//
//   serve ADDRESS        answers them, and prints a line when it listens
//   serve ADDRESS COUNT  the same; on reading a line, it also makes so many queue pairs without BMI
//   ask ADDRESS          makes one at a time, and prints each one's start and length
//   join ADDRESS COUNT   makes one on each of so many connections, and then prints a line
//   echo ADDRESS COUNT OTHER
//                        connects so often in silence, prints a line and reads one; then it joins
//                        OTHER, and for each answer there makes a first request at ADDRESS
#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "bench/loopback.hpp"
#include "test/soft/rig.hpp"

namespace sluice::bench {
namespace {

constexpr int kIdleMs = 10;

void say_ready() {
  fmt::print("ready\n");
  std::fflush(stdout);
}

double seconds() {
  return std::chrono::duration<double>{std::chrono::steady_clock::now().time_since_epoch()}.count();
}

void await_word() {
  if (std::getchar() == EOF) throw cli::Failure("nobody said when to begin");
}

// The adapter's share of so many handshakes. Two threads take about as long as a crowd does.
void make_queue_pairs(std::size_t count) {
  const soft::test::Shape shape{.cap = {64, 64, 16, 1, 256}, .shared_receives = true};
  const soft::test::Node node{shape};
  const auto make_half = [&] {
    for (std::size_t made = 0; made < count / 2; ++made) {
      ibv_qp* const queue_pair = node.create_qp(shape);
      soft::test::check(queue_pair != nullptr, "ibv_create_qp");
      node.connect(node.card(queue_pair), {}, queue_pair);
    }
  };
  await_word();
  const std::jthread other_half{make_half};
  make_half();
  for (;;) pause();
}

[[noreturn]] void serve(const std::string& address) {
  const cli::Session session{cli::Role::server, address};
  const cli::Context context;
  say_ready();
  for (;;) {
    take_reports(context.id(), kIdleMs);
    std::array<BMI_unexpected_info, 16> requests{};
    int count = 0;
    check_bmi(BMI_testunexpected(requests.size(), &count, requests.data(), 0),
              "BMI_testunexpected");
    for (const auto& request : std::span{requests}.first(static_cast<std::size_t>(count))) {
      bmi_op_id_t id = 0;
      check_bmi(BMI_post_send(&id, request.addr, "", 1, BMI_EXT_ALLOC, request.tag, nullptr,
                              context.id(), nullptr),
                "BMI_post_send");
      BMI_unexpected_free(request.addr, request.buffer);
    }
  }
}

// These two return how many operations they have left open.
int await_answer(BMI_addr_t server, const cli::Context& context) {
  static char answer = 0;
  bmi_op_id_t id = 0;
  bmi_size_t actual = 0;
  return 1 - check_bmi(BMI_post_recv(&id, server, &answer, 1, &actual, BMI_EXT_ALLOC, kTag, nullptr,
                                     context.id(), nullptr),
                       "BMI_post_recv");
}

int request(BMI_addr_t server, const cli::Context& context) {
  bmi_op_id_t id = 0;
  return 1 - check_bmi(BMI_post_sendunexpected(&id, server, "", 1, BMI_EXT_ALLOC, kTag, nullptr,
                                               context.id(), nullptr),
                       "BMI_post_sendunexpected");
}

int begin_asking(std::span<const BMI_addr_t> servers, const cli::Context& context) {
  int open = 0;
  for (const BMI_addr_t server : servers) {
    open += await_answer(server, context);
    open += request(server, context);
  }
  return open;
}

void ask_each(std::span<const BMI_addr_t> servers, const cli::Context& context) {
  for (int open = begin_asking(servers, context); open > 0;)
    open -= take_reports(context.id(), kIdleMs);
}

[[noreturn]] void ask(const std::string& address) {
  const cli::Session session{cli::Role::client, address};
  const cli::Context context;
  for (const BMI_addr_t server = session.server();; usleep(200)) {
    const double began = seconds();
    ask_each({&server, 1}, context);
    fmt::print("{:.6f} {:.7f}\n", began, seconds() - began);
    std::fflush(stdout);
  }
}

// Each spelling of an address is a connection of its own.
std::vector<BMI_addr_t> spellings_of(const std::string& address, std::size_t count) {
  std::vector<BMI_addr_t> servers(count);
  for (std::size_t i = 0; i < count; ++i) {
    check_bmi(BMI_addr_lookup(&servers[i], fmt::format("{}/{}", address, i).c_str(), nullptr),
              "BMI_addr_lookup");
  }
  return servers;
}

[[noreturn]] void join(const std::string& address, std::size_t count) {
  const cli::Session session{cli::Role::client, address};
  const cli::Context context;
  ask_each(spellings_of(address, count), context);
  say_ready();
  for (;;) pause();
}

// What a crowd would cost the server at `address` if its handshakes were free.
[[noreturn]] void echo(const std::string& address, std::size_t count, const std::string& other) {
  const cli::Session session{cli::Role::client, address};
  const cli::Context context;
  const cli::Context others_context;
  const std::vector<BMI_addr_t> servers = spellings_of(address, count);
  int open = 0;
  for (const BMI_addr_t server : servers) open += await_answer(server, context);
  say_ready();
  await_word();

  const auto all =
      static_cast<std::size_t>(begin_asking(spellings_of(other, count), others_context));
  for (std::size_t reports = 0, asked = 0; reports < all;) {
    reports += static_cast<std::size_t>(take_reports(others_context.id(), kIdleMs));
    for (; asked < reports * count / all; ++asked) open += request(servers[asked], context);
  }
  while (open > 0) open -= take_reports(context.id(), kIdleMs);
  say_ready();
  for (;;) pause();
}

}  // namespace
}  // namespace sluice::bench

int main(int count, char** given) try {
  using namespace sluice;
  const std::vector<std::string> words{given + 1, given + count};
  const auto is = [&](const char* role, std::size_t size) {
    return words.size() == size && words[0] == role;
  };
  if (is("serve", 3)) std::thread{bench::make_queue_pairs, std::stoul(words[2])}.detach();
  if (is("serve", 2) || is("serve", 3)) bench::serve(words[1]);
  if (is("ask", 2)) bench::ask(words[1]);
  if (is("join", 3)) bench::join(words[1], std::stoul(words[2]));
  if (is("echo", 4)) bench::echo(words[1], std::stoul(words[2]), words[3]);
  throw cli::Failure(
      "usage: requests serve ADDRESS [COUNT] | ask ADDRESS | join ADDRESS COUNT | "
      "echo ADDRESS COUNT OTHER");
} catch (const std::exception& thrown) {
  static_cast<void>(std::fprintf(stderr, "requests: %s\n", thrown.what()));
  return 1;
}
