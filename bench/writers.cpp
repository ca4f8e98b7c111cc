// writers ADDRESS CLIENTS BYTES: so many processes write into one server for a second, each with
// eight messages open from its own memory. It prints the server's bytes a second. Nobody looks at
// the bytes, which would cost more than moving them.
#include <fmt/format.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <deque>
#include <string>
#include <vector>

#include "bench/loopback.hpp"
#include "cli/perf/channel.hpp"
#include "cli/units.hpp"
#include "test/soft/rig.hpp"

namespace sluice::bench {
namespace {

using namespace std::chrono_literals;
using cli::Clock;
using cli::Role;

constexpr int kOpenMessages = 8;
constexpr int kIdleMs = 10;

// One end of the messages, which posts each again as soon as it is reported.
class End {
 public:
  End(Role role, const std::string& address, std::size_t bytes)
      : role_{role}, bytes_{bytes}, session_{role, address} {}

  void greet_server() {
    greet(session_.server(), context_.id());
    begin_with(session_.server());
  }

  void begin_with(BMI_addr_t peer) {
    const bmi_buffer_type type = role_ == Role::client ? BMI_EXT_ALLOC : BMI_PRE_ALLOC;
    for (int i = 0; i < kOpenMessages; ++i) post(slots_.emplace_back(session_, type, bytes_, peer));
  }

  // Returns the bytes a second.
  double run_for(cli::Duration time) {
    const Clock::time_point start = Clock::now();
    std::size_t messages = 0;
    while (Clock::now() - start < time) messages += post_reported();
    return static_cast<double>(messages * bytes_) / cli::to_seconds(Clock::now() - start);
  }

 private:
  struct Slot {
    Slot(const cli::Session& session, bmi_buffer_type type, std::size_t bytes, BMI_addr_t other)
        : buffer{session, type, bytes}, peer{other} {}

    cli::perf::Buffer buffer;
    BMI_addr_t peer;
  };

  void post(Slot& slot) const {
    const cli::Memory& memory = slot.buffer.memory;
    const bmi_size_t size = slot.buffer.size;
    bmi_op_id_t id = 0;
    bmi_size_t actual = 0;
    const int done = role_ == Role::client
                         ? BMI_post_send(&id, slot.peer, memory.data(), size, memory.type(), kTag,
                                         &slot, context_.id(), nullptr)
                         : BMI_post_recv(&id, slot.peer, memory.data(), size, &actual,
                                         memory.type(), kTag, &slot, context_.id(), nullptr);
    if (check_bmi(done, "a post") != 0) throw cli::Failure("so few bytes need no transfer");
  }

  [[nodiscard]] std::size_t post_reported() const {
    std::array<bmi_op_id_t, kOpenMessages> ids;
    std::array<bmi_error_code_t, kOpenMessages> errors;
    std::array<bmi_size_t, kOpenMessages> sizes;
    std::array<void*, kOpenMessages> slots;
    int count = 0;
    check_bmi(BMI_testcontext(kOpenMessages, ids.data(), &count, errors.data(), sizes.data(),
                              slots.data(), kIdleMs, context_.id()),
              "BMI_testcontext");
    const auto reported = static_cast<std::size_t>(count);
    for (std::size_t i = 0; i < reported; ++i) {
      check_bmi(errors.at(i), "a transfer");
      post(*static_cast<Slot*>(slots.at(i)));
    }
    return reported;
  }

  Role role_;
  std::size_t bytes_;
  cli::Session session_;
  std::deque<Slot> slots_;
  cli::Context context_;  // Closed first, which ends its use of the slots.
};

double serve_writers(const std::string& address, int count, std::size_t bytes) {
  std::deque<soft::test::Child> clients;
  for (int i = 0; i < count; ++i) {
    clients.emplace_back([&](const soft::test::Child& server) {
      soft::test::check(server.hear<bool>(), "the server's start");
      End client{Role::client, address, bytes};
      client.greet_server();
      client.run_for(1min);
    });
  }
  End server{Role::server, address, bytes};
  for (const soft::test::Child& client : clients) client.tell(true);
  for (int i = 0; i < count; ++i) server.begin_with(Loopback::take_unexpected(kIdleMs));
  server.run_for(200ms);  // Warms up.
  const double rate = server.run_for(1s);
  clients.clear();
  return rate;
}

}  // namespace
}  // namespace sluice::bench

int main(int count, char** given) try {
  using namespace sluice;
  const std::vector<std::string> words{given + 1, given + count};
  if (words.size() != 3) throw cli::Failure("usage: writers ADDRESS CLIENTS BYTES");
  fmt::print("{}\n", bench::serve_writers(words[0], std::stoi(words[1]), std::stoul(words[2])));
} catch (const std::exception& thrown) {
  static_cast<void>(std::fprintf(stderr, "writers: %s\n", thrown.what()));
  return 1;
}
