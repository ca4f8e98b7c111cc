// Small requests, by callers that wait as OrangeFS does. Each role goes on until it is killed.
//
//   serve ADDRESS        answers them, and prints a line when it listens
//   ask ADDRESS          makes one at a time, and prints each one's start and length
//   join ADDRESS COUNT   makes one on each of so many connections, and then prints a line
//   nap                  only sleeps as an idle server does, without BMI
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <span>
#include <string>
#include <vector>

#include "bench/loopback.hpp"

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

void ask_each(std::span<const BMI_addr_t> servers, const cli::Context& context) {
  char answer = 0;
  int open = 0;
  for (const BMI_addr_t server : servers) {
    bmi_op_id_t id = 0;
    bmi_size_t actual = 0;
    open += 1 - check_bmi(BMI_post_recv(&id, server, &answer, 1, &actual, BMI_EXT_ALLOC, kTag,
                                        nullptr, context.id(), nullptr),
                          "BMI_post_recv");
    open += 1 - check_bmi(BMI_post_sendunexpected(&id, server, "", 1, BMI_EXT_ALLOC, kTag, nullptr,
                                                  context.id(), nullptr),
                          "BMI_post_sendunexpected");
  }
  while (open > 0) open -= take_reports(context.id(), kIdleMs);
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
[[noreturn]] void join(const std::string& address, std::size_t count) {
  const cli::Session session{cli::Role::client, address};
  const cli::Context context;
  std::vector<BMI_addr_t> servers(count);
  for (std::size_t i = 0; i < count; ++i) {
    check_bmi(BMI_addr_lookup(&servers[i], fmt::format("{}/{}", address, i).c_str(), nullptr),
              "BMI_addr_lookup");
  }
  ask_each(servers, context);
  say_ready();
  for (;;) pause();
}

[[noreturn]] void nap() {
  for (;;) poll(nullptr, 0, kIdleMs);
}

}  // namespace
}  // namespace sluice::bench

int main(int count, char** given) try {
  using namespace sluice;
  const std::vector<std::string> words{given + 1, given + count};
  const auto is = [&](const char* role, std::size_t size) {
    return words.size() == size && words[0] == role;
  };
  if (is("serve", 2)) bench::serve(words[1]);
  if (is("ask", 2)) bench::ask(words[1]);
  if (is("join", 3)) bench::join(words[1], std::stoul(words[2]));
  if (is("nap", 1)) bench::nap();
  throw cli::Failure(
      "usage: requests serve|ask ADDRESS, requests join ADDRESS COUNT, or requests nap");
} catch (const std::exception& thrown) {
  static_cast<void>(std::fprintf(stderr, "requests: %s\n", thrown.what()));
  return 1;
}
