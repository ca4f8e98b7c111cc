// stream ADDRESS OPEN send|receive: keeps so many transfers of 256 KiB open until it is killed. The
// receiver checks every byte, and prints the time when it is ready and at each arrival.
#include <fmt/format.h>

#include <chrono>
#include <cstdio>
#include <deque>
#include <span>
#include <string>

#include "bench/loopback.hpp"
#include "cli/stress/pattern.hpp"

namespace sluice::bench {
namespace {

constexpr bmi_size_t kBytes = 256 * 1024;

// It has two buffers, so that filling and checking one does not hold up the other.
class Slot {
 public:
  Slot(const cli::Session& session, bmi_msg_tag_t tag)
      : memory_{session, BMI_PRE_ALLOC, 2 * kBytes}, tag_{tag} {}

  // A sender fills the one for its next post. A receiver checks the one of its last but one.
  void tend_idle_buffer(cli::Role role) const {
    if (role == cli::Role::client) {
      pattern(posts_).fill(buffer(posts_), 0);
    } else if (posts_ >= 2 && pattern(posts_ - 2).first_mismatch(buffer(posts_), 0)) {
      throw cli::Failure("wrong bytes");
    }
  }
  void post(cli::Role role, BMI_addr_t peer, const cli::Context& context) {
    bmi_op_id_t id = 0;
    bmi_size_t actual = 0;
    void* const bytes = buffer(posts_++).data();
    check_bmi(role == cli::Role::client
                  ? BMI_post_send(&id, peer, bytes, kBytes, BMI_PRE_ALLOC, tag_, this, context.id(),
                                  nullptr)
                  : BMI_post_recv(&id, peer, bytes, kBytes, &actual, BMI_PRE_ALLOC, tag_, this,
                                  context.id(), nullptr),
              "a post");
  }

 private:
  [[nodiscard]] std::span<std::byte> buffer(std::uint64_t post) const {
    return std::span{memory_.data(), memory_.size()}.subspan(post % 2 * kBytes, kBytes);
  }
  [[nodiscard]] cli::stress::Pattern pattern(std::uint64_t post) const {
    return cli::stress::Pattern{cli::stress::derive_key(static_cast<std::uint64_t>(tag_), post)};
  }

  cli::Memory memory_;
  bmi_msg_tag_t tag_;
  std::uint64_t posts_ = 0;
};

void print_time() {
  const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
  fmt::print("{:.6f}\n", now.count());
  std::fflush(stdout);
}

BMI_addr_t meet(cli::Role role, const cli::Session& session, const cli::Context& context) {
  if (role == cli::Role::server) {
    print_time();
    return Loopback::take_unexpected(10);
  }
  greet(session.server(), context.id());
  return session.server();
}

[[noreturn]] void stream(const std::string& address, int open, cli::Role role) {
  const cli::Session session{role, address};
  const cli::Context context;
  const BMI_addr_t peer = meet(role, session, context);
  std::deque<Slot> slots;
  for (int tag = 1; tag <= open; ++tag) {
    Slot& slot = slots.emplace_back(session, tag);
    slot.tend_idle_buffer(role);
    slot.post(role, peer, context);
    slot.tend_idle_buffer(role);
  }
  for (Slot* reposted = nullptr;;) {
    bmi_op_id_t id = 0;
    int count = 0;
    bmi_error_code_t error = 0;
    bmi_size_t bytes = 0;
    void* user_pointer = nullptr;
    check_bmi(BMI_testcontext(1, &id, &count, &error, &bytes, &user_pointer, 10, context.id()),
              "BMI_testcontext");
    check_bmi(error, "a transfer");
    // One test later, when the wire is busy with the next transfer.
    if (reposted != nullptr) reposted->tend_idle_buffer(role);
    reposted = count == 0 ? nullptr : static_cast<Slot*>(user_pointer);
    if (reposted == nullptr) continue;
    if (bytes != kBytes) throw cli::Failure("a wrong length");
    reposted->post(role, peer, context);
    if (role == cli::Role::server) print_time();
  }
}

}  // namespace
}  // namespace sluice::bench

int main(int count, char** words) try {
  using namespace sluice;
  const std::span arguments{words, static_cast<std::size_t>(count)};
  if (arguments.size() != 4) throw cli::Failure("usage: stream ADDRESS OPEN send|receive");
  bench::stream(arguments[1], std::stoi(arguments[2]),
                std::string{arguments[3]} == "send" ? cli::Role::client : cli::Role::server);
} catch (const std::exception& thrown) {
  static_cast<void>(std::fprintf(stderr, "stream: %s\n", thrown.what()));
  return 1;
}
